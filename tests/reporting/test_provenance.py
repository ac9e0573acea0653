from ardiff.reporting.tables.provenance_table import mixed_code, provenance_section
from ardiff.results.provenance import here
from ardiff.tracking.provenance import provenance_tags
from ardiff.training.history import History
from reporting.planted import Planted, combined

LAPTOP, CARD = here("a laptop, 2 threads"), here("a card")
OTHER = LAPTOP.model_copy(update={"commit": "c0ffee", "edited": True, "code": "0123456789abcdef"})


def results(**trainings):
    planted = Planted()
    for name, provenance in trainings.items():
        planted.model(name, provenance=provenance).add("main", name, 30)
    planted.results = [row.model_copy(update={"provenance": [LAPTOP]}) for row in planted.results]
    return combined(planted).model_copy(update={"provenance": here()})


def test_other_machines_get_their_own_rows_and_are_no_other_code():
    run = results(ardiff=[LAPTOP], genie=[CARD])
    (table,) = provenance_section(run).blocks
    assert mixed_code(run) is None and {row[0].text: row[3].text for row in table.rows} == {
        "training ardiff; decoding ardiff and genie": "a laptop, 2 threads",
        "training genie": "a card",
        "scoring; this report": "",
    }


def test_work_from_other_code_is_named_even_if_it_only_began_there():
    said = mixed_code(results(ardiff=[OTHER, LAPTOP], genie=[], cmlm=[LAPTOP]))
    assert "commit c0ffee, edited (01234567): training ardiff." in said
    assert "From an earlier release of ardiff: training genie." in said


def test_a_resumed_training_keeps_each_of_its_origins_once():
    history = History().continued(OTHER).model_copy(update={"step": 5}).continued(CARD).continued(CARD)
    assert provenance_tags(history.provenance)["hardware"] == "a laptop, 2 threads; a card"
    assert history.machines() == "a laptop, 2 threads; a card"
    of_an_earlier_release = History(step=5).continued(OTHER)
    assert of_an_earlier_release.machines() == "a laptop, 2 threads"
    assert provenance_tags(of_an_earlier_release.provenance)["ardiff_commit"] == "unknown; c0ffee"
