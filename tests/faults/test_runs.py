"""Short runs, which CI makes. `scripts/faults` makes long ones."""

import shutil

import pytest

from tests.effort import slow
from tests.faults import faults
from tests.faults.report import summary
from tests.faults.run import Plan, Run

pytestmark = [
    pytest.mark.skipif(not shutil.which("prlimit"), reason="Filling the disk needs Linux's prlimit."),
    slow,
]


@pytest.fixture(params=faults.KINDS)
def store(request):
    if request.param == "postgres":
        request.getfixturevalue("postgres_installed")
    return request.param


async def test_no_kind_of_fault_loses_anything(store, tmp_path):
    kinds = faults.KINDS[store]
    run = await Run(Plan(store, 600, kinds, replicas=1, over_stdio=1), tmp_path).perform()
    assert not run.findings, summary(run)
    assert {strike.kind for strike in run.strikes if strike.writes} == {kind.__name__ for kind in kinds}, summary(run)


async def test_without_the_version_check_a_stale_replacement_is_found(store, tmp_path):
    run = await Run(Plan(store, 300, [], sabotage="no-version-check", replicas=1, over_stdio=0), tmp_path).perform()
    assert "stale" in {finding.kind for finding in run.findings}, summary(run)


async def test_with_the_answer_sent_before_the_commit_a_lost_change_is_found(store, tmp_path):
    fault = faults.fill_the_disk if store == "sqlite" else faults.cut_before_a_commit
    run = await Run(Plan(store, 0, [fault], sabotage="early-answer", replicas=1, over_stdio=0), tmp_path).perform()
    assert "lost" in {finding.kind for finding in run.findings}, summary(run)
