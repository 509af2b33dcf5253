"""Whatever is measured on selected groups says so, and no back-door estimate rests on a choice of unknown rule."""

import pytest

import butfor as bf
from tests.running import made

ARM = "dose+=1"
CHOSEN = "the selection of these groups from another dataset"


@bf.scene(duration=0.1, fps=10)
def trial(s):
    s.age = bf.Normal(0, 1)
    s.dose = s.age + bf.Normal(0, 1)
    s.response = bf.final(s.dose + s.age + bf.Normal(0, 1))


def asked(source, output, **choice):
    bf.whatif(source.folder, output, do=ARM, workers=1, progress=False, **choice)
    return bf.load(output)


@pytest.fixture(scope="module", params=[None, "age > -1"])
def source(tmp_path_factory, request):
    return made(trial, tmp_path_factory.mktemp("trial"), groups=120, do=ARM, repeats=0, where=request.param)


def test_groups_that_were_chosen_by_outcome_get_no_backdoor_estimate_even_when_asked_again(source, tmp_path):
    chosen = asked(source, tmp_path / "chosen", groups=source["observational/variables/response"] > 0)
    for dataset in (chosen, asked(chosen, tmp_path / "again")):
        result = bf.effects(dataset)
        seen = result[ARM, "response"].seen
        assert (result.chosen, result.where) == (True, source.manifest.recipe.where)
        assert (seen.backdoor, seen.adjusted) == (None, None)
        assert CHOSEN in result.notes[0]
        assert "in the chosen groups" in str(result)

        given = {path: dataset[path] for path in ("group_id", "counterfactual/variables/response")}
        assert CHOSEN in bf.score(dataset, given).notes[0]
    page = bf.report(chosen, tmp_path / "report.html").read_text()
    assert CHOSEN in page.partition('<table id="recipe">')[0]


def test_asking_about_every_group_selects_no_more_than_the_source_did(source, tmp_path):
    result = bf.effects(asked(source, tmp_path / "all"))
    assert (result.chosen, result.where) == (False, source.manifest.recipe.where)
    assert result[ARM, "response"].seen.backdoor == ("age",)
    assert any("conditional" in note for note in result.notes) == bool(result.where)
