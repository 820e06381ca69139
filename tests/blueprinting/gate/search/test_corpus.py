from collections import Counter
from random import Random

from blueprinting.gate.search.corpus import Corpus, Specimen
from blueprinting.gate.search.rewrites import Situation


def specimen(name, size=5, **fields):
    return Specimen(name, size, **fields)


def picks(corpus, count):
    random = Random(0)
    return Counter(corpus.pick(random).first.case for _ in range(count))


def test_only_an_input_that_reaches_something_new_is_kept():
    corpus = Corpus(largest=100)

    assert corpus.record(specimen("first"), {1, 2}, set()).branches == [1, 2]
    assert corpus.record(specimen("same"), {2}, set()) is None
    assert corpus.record(specimen("further"), {2, 3}, set()).branches == [3]
    assert corpus.record(specimen("in a loop"), {2}, {-2}).situations == [-2]


def test_effort_goes_to_the_branch_that_few_inputs_take():
    corpus = Corpus(largest=100)
    corpus.record(specimen("common"), {1}, set())
    corpus.record(specimen("rare"), {1, 2}, set())
    for _ in range(50):
        corpus.record(specimen("another"), {1}, set())

    assert picks(corpus, 100)["rare"] > 90


def test_an_entry_that_leads_nowhere_fades():
    corpus = Corpus(largest=100)
    corpus.record(specimen("worn"), {1}, set()).picks = 2000
    corpus.record(specimen("new"), {2}, set())

    assert picks(corpus, 100)["new"] > 85


def test_many_kinds_of_rewrite_do_not_crowd_out_a_branch():
    corpus = Corpus(largest=100)
    corpus.record(specimen("branch"), {1}, set())
    for number in range(200):
        corpus.record(specimen("rewrite"), set(), {Situation((number,), (), False, True)})

    assert 500 < picks(corpus, 1000)["branch"] < 700


def test_an_input_too_large_to_vary_is_never_picked():
    corpus = Corpus(largest=100)
    corpus.record(specimen("model", size=5000), {1}, set())

    assert corpus.pick(Random(0)) is None
    assert corpus.is_worn_out()


def test_a_descendant_is_kept_only_if_it_still_reaches_the_goal_and_stays_small():
    corpus, random = Corpus(largest=100), Random(0)
    entry = corpus.record(specimen("parent"), {1}, set())

    corpus.offer(specimen("strayed"), {2}, entry, random)
    corpus.offer(specimen("bloated", size=60), {1}, entry, random)
    corpus.offer(specimen("child"), {1}, entry, random)

    assert [variant.case for variant in entry.variants] == ["child"]


def test_the_search_is_over_once_every_branch_is_well_trodden():
    corpus = Corpus(largest=100)
    for _ in range(299):
        corpus.record(specimen("any"), {1}, set())
    assert not corpus.is_worn_out()

    corpus.record(specimen("any"), {1}, set())
    assert corpus.is_worn_out()
