"""Train the descriptor behind `Face.person`.

The convolutions learn to put two pictures made from one photo nearer than any other two. The dense layers that they
learn with tell studio portraits apart poorly, so a linear discriminant then takes their place.
"""

import csv
from collections.abc import Iterable
from functools import partial
from itertools import islice
from pathlib import PurePosixPath

import numpy as np
import torch
from torch import Tensor, nn

from ddfa_rt.base.arrays import Float32Array, UInt8Array
from ddfa_rt.networks.architecture import Helper
from ddfa_rt.networks.modules import Regressor
from ddfa_rt.networks.weights import Weights
from ddfa_rt.tracking.people import shows_enough
from ddfa_rt.training.export import calibrated
from ddfa_rt.training.labels.close_ups import CloseUps
from ddfa_rt.training.labels.corpus import held_back
from ddfa_rt.training.learners.discriminant import discriminant, make_linear, scatter_within
from ddfa_rt.training.learners.learner import Learner, channels_last, load_average, run_network
from ddfa_rt.training.learners.person_settings import PersonSettings
from ddfa_rt.training.run import Run
from ddfa_rt.training.synthesis.pairs import Sitters

AT_ONCE = 256


def train_person(run: Run) -> bool:
    """Continue `work/person.pt`. False if the deadline came before the last step."""
    settings, material = run.recipe.person, Material(run)
    network = channels_last(Regressor(material.helper)).to(run.workspace.device)
    learner = Learner(run.workspace, "person", network, settings.schedule)
    batches = Batches(material, settings, run.random("look-alikes"))
    loss = partial(batches.loss, network, run.random(learner.step))
    return learner.train([loss], settings.schedule.steps, run.deadline)


def export_person(run: Run) -> dict[str, Weights]:
    material = Material(run)
    network = load_average(run.workspace, "person", channels_last(Regressor(material.helper)))
    return {"person": finished_weights(run, network, material)}


class Material:
    """The close-ups, and what each of the real ones is for."""

    def __init__(self, run: Run) -> None:
        workspace, settings, architecture = run.workspace, run.recipe.person, run.recipe.architecture
        assert architecture.person  # Else the step is left out.
        self.helper: Helper = architecture.person
        self.real, photos = CloseUps.open(workspace, "close-ups", "close-ups"), workspace.photos()
        takes = [
            CloseUps.open(workspace, name, "re-express") for name in workspace.load("takes.npz", "re-express")["names"]
        ]
        self.sitters = Sitters(
            self.real, takes, architecture.person_mm, self.helper.size, settings.pairs, run.random("pairs")
        )
        people, table = {}, workspace.data / settings.people_table
        if table.is_file():
            with table.open(newline="", encoding="utf-8-sig") as file:
                folder = PurePosixPath(settings.people_table).parent
                people = {str(folder / row["file"]): row["person"] for row in csv.DictReader(file)}
        names = np.array(photos)[self.real.labels["photo"]]
        # 0 for someone unknown.
        self.who = np.unique(["", *(people.get(name, "") for name in names)], return_inverse=True)[1][1:]
        self.studio = np.char.startswith(names, f"{settings.studio_folder}/")
        self.held_back = (
            held_back(photos, run.recipe.corpus)[self.real.labels["photo"]] & (self.who == 0) & ~self.studio
        )
        self.learned = (self.who == 0) & ~self.studio & ~self.held_back


class Batches:
    """Most strangers are told apart at a glance and teach nothing, so look-alikes are put together."""

    def __init__(self, material: Material, settings: PersonSettings, random: np.random.Generator) -> None:
        self._sitters, self._settings = material.sitters, settings
        everyone = np.flatnonzero(material.learned)
        self._pools = everyone, everyone[np.isin(everyone, list(material.sitters.takes))]
        self._latest = random.normal(0, 0.03, (len(material.learned), material.helper.outputs)).astype(np.float32)

    def loss(self, network: nn.Module, random: np.random.Generator) -> tuple[Tensor, dict[str, float]]:
        people = self._people(random)
        images = np.stack([self._sitters.varied(person, random) for person in 2 * people.tolist()])
        descriptors = nn.functional.normalize(run_network(network, images))
        self._latest[people] = descriptors.detach().unflatten(0, (2, -1)).mean(0).cpu().numpy()
        logits = (descriptors @ descriptors.T / self._settings.temperature).fill_diagonal_(-torch.inf)
        twins = torch.arange(len(logits), device=logits.device).roll(len(people))
        loss = nn.functional.cross_entropy(logits, twins)
        return loss, {"loss": float(loss.detach()), "right": float((logits.argmax(1) == twins).float().mean())}

    def _people(self, random: np.random.Generator) -> np.ndarray:
        settings, people = self._settings, []
        groups = max(settings.schedule.batch_size // settings.group, 1)
        reexpressed = round(groups * settings.reexpressed_share) if len(self._pools[1]) else 0
        for pool, count in zip(self._pools, (groups - reexpressed, reexpressed), strict=True):
            for similarities in (self._latest[random.choice(pool, count)] @ self._latest.T)[:, pool]:
                near = np.argpartition(-similarities, min(settings.look_alikes, len(pool) - 1))[: settings.look_alikes]
                # A third come by chance, or those whom nobody resembles would never be seen.
                people += [random.choice(pool[near], settings.group * 2 // 3), random.choice(pool, settings.group // 3)]
        return np.unique(np.concatenate(people))


@torch.no_grad()
def finished_weights(run: Run, network: Regressor, material: Material) -> Weights:
    """The trained convolutions with the discriminant after them, and the `thresholds` of likeness."""
    settings, sitters, random = run.recipe.person.discriminant, material.sitters, run.random("discriminant")
    usual, odd = shows_enough(material.real.labels["fit"]), np.arange(len(material.who)) % 2 == 1
    known, studio = np.flatnonzero(usual & (material.who % 3 > 0)), np.flatnonzero(material.studio & odd)
    others = random.permutation(np.flatnonzero(material.learned & usual))[: settings.others]
    takes = [
        (sitter, take)
        for sitter in islice(filter(material.learned.item, sitters.takes), settings.sitters)
        for take in islice(
            ((store, row) for store, row in sitters.takes[sitter] if shows_enough(store.labels["fit"][row])),
            settings.takes_a_sitter,
        )
    ]

    def features(images: Iterable[UInt8Array], part: nn.Module = network.image) -> Float32Array:
        stack = np.array(list(images), np.uint8).reshape(-1, *material.helper.input_shape)
        chunks = np.array_split(stack, len(stack) // AT_ONCE + 1)
        return np.concatenate([run_network(part, chunk).flatten(1).float().numpy() for chunk in chunks])

    def photos(rows: np.ndarray) -> list[UInt8Array]:
        return [sitters.plain(material.real, row) for row in rows]

    varied = [sitters.varied(sitter, random) for sitter in np.repeat(others, 2).tolist()]
    of_known, of_studio = features(photos(known)), features(photos(studio))
    withins = [
        scatter_within(of_known, material.who[known]),
        scatter_within(features(sitters.plain(*take) for _, take in takes), np.array([sitter for sitter, _ in takes])),
        settings.pairs_weight * scatter_within(features(varied), np.repeat(others, 2)),
    ]
    everyone = np.concatenate([features(photos(others)), *[of_studio] * settings.studio_repeats, of_known])
    make_linear(network, everyone.mean(0), discriminant(everyone, withins, material.helper.outputs, settings))

    thresholds, shares = [], 1 - np.array(run.recipe.person.false_matches)
    for judged in (material.studio & ~odd, material.held_back, (material.who > 0) & (material.who % 3 == 0)):
        rows = np.flatnonzero(judged & usual)
        descriptors = nn.functional.normalize(torch.tensor(features(photos(rows), network))).numpy()
        who = np.where(material.who[rows] > 0, material.who[rows], -rows)
        if (strangers := who[:, None] < who).any():
            median, lower, higher = np.quantile((descriptors @ descriptors.T)[strangers], [0.5, *shares])
            thresholds.append((lower, higher, higher - median))
    # With no strangers to judge by, nobody is ever ruled out or recognised.
    strictest = np.max(thresholds, 0) if thresholds else (-1, 1, 1)
    inputs = np.stack(varied[: run.recipe.calibration.samples])
    weights = calibrated(network, partial(run_network, network, inputs), run.recipe.calibration)
    return weights | {"thresholds": np.array(strictest, np.float32)}
