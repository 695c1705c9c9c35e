"""torchvision and torchaudio, with the metadata that their real wheels have."""

import pytest
from packaging.version import Version

from tests.support.wheels import torch_wheel, wheel
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.common.settings import load_settings
from torchbisect.runners.options import RunOptions
from torchbisect.runners.pipeline.pipeline import open_pipeline
from torchbisect.runners.pipeline.requirements import FixedInputs
from torchbisect.runners.repro.repro import load_repro

NIGHTLY = "2.15.0.dev20260910"


@pytest.fixture
def chosen(script):
    """Gives the library's version for each torch, held as in a bisection, or why there is none."""

    def resolve(library, *torches):
        repro = load_repro(script(header=f'dependencies = ["{library}"]'))
        found, like = [], None
        with open_pipeline(load_settings(), RunOptions(), Progress()) as pipeline:
            target = pipeline.planner.choose_target([], [])
            for torch in torches:
                build = pipeline.indexes.catalog.build_ref(Version(torch), target)
                plan = pipeline.planner.plan(repro, build, FixedInputs(target, like=like))
                if plan.refusal:
                    found.append(f"{plan.refusal.outcome}: {plan.refusal.reason}")
                else:
                    like = like or plan.conditions.environment
                    found.append(plan.conditions.environment.packages[library])
        return found

    return resolve


@pytest.fixture
def torchaudio(index):
    for audio, torch in [("2.0.2", "2.0.1"), ("2.7.1", "2.7.1"), ("2.8.0", "2.8.0")]:
        index.add(wheel("torchaudio", audio, requires=[f"torch=={torch}"]))
    index.add(wheel("torchaudio", "2.11.0"))
    for torch in ("2.0.1", "2.12.0"):
        index.add(torch_wheel(torch))


@pytest.fixture
def nightly(pytorch, index):
    """A nightly for the CPU. The package index has a torchvision for CUDA that claims to fit it."""
    pytorch.add("nightly/", "cpu", torch_wheel(f"{NIGHTLY}+cpu"))
    index.add(wheel("torchvision", "0.29.2", requires=["torch>=2.14.0"]))


def test_torchaudio_follows_torch_although_2_11_declares_nothing(torchaudio, chosen):
    assert chosen("torchaudio", "2.12.0", "2.7.1", "2.0.1") == ["2.11.0", "2.7.1", "2.0.2"]


def test_a_nightly_with_no_torchvision_of_its_variant_is_a_skip(nightly, chosen):
    (reason,) = chosen("torchvision", NIGHTLY)
    assert reason.startswith("skip: PyTorch's index has no cpu wheels of torchvision")


def test_a_nightly_takes_a_release_of_its_variant_that_fits_it(nightly, pytorch, chosen):
    pytorch.add("", "cpu", wheel("torchvision", "0.29.1+cpu", requires=["torch>=2.14.0"]))
    assert chosen("torchvision", NIGHTLY) == ["0.29.1+cpu"]


@pytest.mark.parametrize(
    ("same_day", "next_day", "expected"),
    [("==2.15.0.dev20260909", f"=={NIGHTLY}", "20260911"), (">=2.14", ">=2.14", "20260910")],
)
def test_a_nightlys_torchvision_is_of_its_day_unless_the_metadata_says_otherwise(
    nightly, pytorch, chosen, same_day, next_day, expected
):
    for day, pin in [("20260910", same_day), ("20260911", next_day)]:
        vision = wheel("torchvision", f"0.30.0.dev{day}+cpu", requires=[f"torch{pin}"])
        pytorch.add("nightly/", "cpu", vision)
    assert chosen("torchvision", NIGHTLY) == [f"0.30.0.dev{expected}+cpu"]


def test_a_release_does_not_inherit_the_torchvision_of_another_variant(pytorch, index, chosen):
    index.add(torch_wheel("2.15.0"))
    index.add(wheel("torchvision", "0.29.2", requires=["torch>=2.14.0"]))
    pytorch.add("", "cpu", torch_wheel("2.14.0+cpu"))
    pytorch.add("", "cpu", wheel("torchvision", "0.29.2+cpu", requires=["torch>=2.14.0"]))
    assert chosen("torchvision", "2.15.0", "2.14.0") == ["0.29.2", "0.29.2+cpu"]
