"""Folders of video to one table each, on this machine or a Ray cluster, in a job that resumes."""
