import numpy as np
import pytest

from eyes import flipped, random_signs, template_of
from galleries import MATCHER, enrol, planted, samples, service, sites
from sidelong.errors import InputError
from sidelong.store.gallery import search, sketch_index

site = sites("local", "shared")


@pytest.fixture(autouse=True)
def as_if_large(monkeypatch):
    monkeypatch.setattr(search, "MIN_SHORTLIST", 5)
    monkeypatch.setattr(search, "BATCH", 16)
    monkeypatch.setattr(sketch_index, "SHARD", 64)


def test_the_shortlist_holds_the_owner_at_any_tilt_and_under_either_code_and_follows_changes(site):
    def shortlist(probe):
        gallery.search.refresh()
        return {gallery.require(view.person).name for view in gallery.search.likely(probe)}

    gallery = site.gallery()
    planted(gallery, [(str(n), "", template_of(random_signs(n), random_signs(n + 500))) for n in range(70)])
    for owner, seed, turn in ((3, 3, 0), (50, 550, -32), (69, 69, 17), (64, 564, 31)):
        probe = template_of(random_signs(999), np.roll(flipped(random_signs(seed), 0.25, 0), turn, axis=1))
        assert str(owner) in (found := shortlist(probe)) and len(found) <= 5
    with pytest.raises(InputError, match="already enrolled as '41'"):
        enrol(gallery, "Again", 541)

    site.people("b").erase("64")
    enrol(site.gallery("b"), "3", 700, "", afresh=True)
    assert "64" not in shortlist(probe) and gallery.search.count == 69
    assert "3" in shortlist(template_of(random_signs(700)))
    assert len({view.person for view in gallery.search.sample(probe, 20)}) == 20
    assert len(gallery.search.sample(probe, 100)) == 69
    shards = gallery.search._index._shards["test"]
    assert sum(int(shard.blocks.any(1).sum()) for shard in shards) == 2 * 68 + 1  # erased in memory too


def test_a_search_by_sketch_finds_a_side_view_and_pays_for_the_whole_gallery(site, pipeline, template):
    def identified(probe):
        return service(gallery, pipeline.matcher).recognise(None, samples(probe), 1e-6, "tester")

    planted(gallery := site.gallery(), [("Foreign", "", template_of(random_signs(0)))])
    with pytest.raises(InputError, match=f"encoder {MATCHER.encoder}"):
        identified(template(2))
    planted(gallery, [(f"p{n}", "", template(n)) for n in range(1, 6)])
    among_few = identified(template(2, 1, yaw=50))
    planted(gallery, [(f"p{n}", "", template(n)) for n in range(6, 14)])
    among_many = identified(template(2, 1, yaw=50))
    assert among_many.name == among_few.name == "p2" and among_many.distance == among_few.distance
    assert among_many.threshold < among_few.threshold and not identified(template(30)).match
    with pytest.raises(InputError, match="already enrolled as 'p2'"):
        service(gallery, pipeline.matcher).enrol("Again", samples(template(2, 1, yaw=50)), "", "tester")
