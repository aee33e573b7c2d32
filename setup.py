"""The kernels live beside the package in a checkout, and inside it in a wheel."""

from setuptools import find_packages, setup

setup(
    packages=[*find_packages(include=["ddfa_rt*"]), "ddfa_rt.kernels", "ddfa_rt.model"],
    package_dir={"ddfa_rt": "ddfa_rt", "ddfa_rt.kernels": "kernels"},
    package_data={
        "ddfa_rt": ["py.typed", "sample.mp4", "morphable/data/*.npz"],
        "ddfa_rt.kernels": ["*.cu"],
        "ddfa_rt.model": ["*"],
    },
)
