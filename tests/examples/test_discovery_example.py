import runpy
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "discovery.py"


def test_self_orients_the_edges_that_pc_and_ges_must_leave_open(tmp_path):
    found = runpy.run_path(str(EXAMPLE))["compare"](tmp_path, "linear", "uniform", graphs=3, groups=2000)
    assert [each["shd"] for each in found["SELF"]] == [0, 0, 0]
    for method in ("PC", "GES"):
        assert sum(each["equivalence_shd"] for each in found[method]) < sum(each["shd"] for each in found[method])
        assert min(each["adjacency_f1"] for each in found[method]) > 0.7
