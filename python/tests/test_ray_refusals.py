"""Which nodes `eval --ray` asks after a refusal. The tests in cluster/ have real nodes."""

from sandfork._ray_refusals import Refusals

NODES = {"a", "b"}


def test_an_unfit_node_rests_for_a_while_and_then_is_asked_again():
    refusals = Refusals()
    refusals.note_unfit(1, "a", now=0)
    assert [refusals.to_avoid(batch, NODES, now=1) for batch in (1, 2)] == [{"a"}, {"a"}]
    assert refusals.to_avoid(1, NODES, now=2) == set()


def test_only_a_long_outage_is_hopeless_and_even_that_passes():
    refusals = Refusals()
    for now in 0, 2, 6, 14:
        assert refusals.to_avoid(1, NODES, now) == set()
        assert not refusals.is_hopeless(1, NODES)
        for node in [*NODES] * 5:
            refusals.note_unfit(1, node, now)
    assert refusals.is_hopeless(1, NODES)
    assert not refusals.is_hopeless(1, NODES | {"new"})
    # The fault may lie in that one template.
    assert refusals.to_avoid(2, NODES, now=15) == set()
    assert refusals.to_avoid(1, NODES, now=30) == set()


def test_settings_that_no_node_can_read_are_hopeless_at_once_and_rest_no_node():
    refusals = Refusals()
    refusals.note_unreadable(1, "a", now=0)
    assert (refusals.to_avoid(1, NODES, now=0), refusals.to_avoid(2, NODES, now=0)) == (
        {"a"},
        set(),
    )
    refusals.note_unreadable(1, "b", now=0)
    assert refusals.is_hopeless(1, NODES)
