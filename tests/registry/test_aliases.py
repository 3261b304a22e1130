from concurrent.futures import ThreadPoolExecutor

import pytest

from minefire.core.errors import MinefireError, TransientError
from minefire.registry import aliases
from minefire.registry.listing import describe_versions, format_versions
from minefire.registry.store import Registry
from minefire.registry.versions import register_bundle


@pytest.fixture
def versions(registry, bundle):
    return [register_bundle(registry, bundle(name)) for name in "abc"]


def test_rollbacks_walk_back_through_the_champions_and_are_recorded(registry, versions):
    for version in versions:
        aliases.promote(registry, version, "Better.")
    assert aliases.rollback(registry, "Too jumpy.").number == 2
    assert registry.aliases() == {"champion": 2, "previous": 1}
    assert aliases.rollback(registry, "").number == 1
    with pytest.raises(MinefireError, match="no earlier champion"):
        aliases.rollback(registry, "")
    assert registry.aliases() == {"champion": 1}

    listed = describe_versions(registry)
    promotion, withdrawal = (move["event"] for move in listed[2]["history"])
    assert promotion.startswith("promoted by ")
    assert withdrawal.startswith("rolled back by ")
    assert withdrawal.endswith("Too jumpy.")
    assert "Version 1: a @champion" in format_versions(registry.name, listed)


def test_promotions_at_the_same_moment_form_one_chain(registry, versions):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda version: aliases.promote(registry, version, ""), versions))
    order = [
        registry.aliases()["champion"],
        aliases.rollback(registry, "").number,
        aliases.rollback(registry, "").number,
    ]
    assert sorted(order) == [1, 2, 3]


def test_a_killed_holders_lock_expires(registry, versions, monkeypatch):
    registry.client.create_registered_model(f"{registry.name}.lock")
    monkeypatch.setattr("minefire.registry.store.LOCK_SECONDS", 0.3)
    aliases.promote(registry, versions[0], "")
    assert registry.aliases() == {"champion": 1}


def test_a_verdict_against_a_former_champion_does_not_promote(registry, versions):
    registry.tag(versions[1], verdict=aliases.WAITING, compared_with="none")
    aliases.promote(registry, versions[0], "")
    with pytest.raises(TransientError, match="champion changed"):
        aliases.approve(registry, registry.get(2), "", force=False)


def test_what_the_gate_refused_needs_force(registry, versions):
    aliases.record_verdict(registry, versions[0], aliases.REFUSED, "Too slow.")
    with pytest.raises(MinefireError, match=r"Too slow\. Add --force"):
        aliases.approve(registry, registry.get(1), "", force=False)
    aliases.approve(registry, registry.get(1), "We have faster nodes.", force=True)
    assert registry.get("champion").tags["reasons"] == "Forced. We have faster nodes."


def test_a_rollback_after_one_in_mlflows_ui_does_not_withdraw_the_good_version(registry, versions):
    for version in versions[:2]:
        aliases.promote(registry, version, "")
    registry.client.set_registered_model_alias(registry.name, "champion", "1")
    with pytest.raises(MinefireError, match="no earlier champion"):
        aliases.rollback(registry, "")
    assert registry.get("champion").verdict == "promoted"


def test_a_rebuilt_registry_still_knows_what_was_rolled_back(registry, versions, tmp_path):
    for version in versions[:2]:
        aliases.promote(registry, version, "")
    aliases.rollback(registry, "Too jumpy.")
    aliases.remember_rollbacks(registry, tmp_path / "ledger")

    rebuilt = Registry(f"{registry.name}-rebuilt", registry.uri, registry.folder)
    register_bundle(rebuilt, tmp_path / "b")
    aliases.remember_rollbacks(rebuilt, tmp_path / "ledger")
    assert (rebuilt.get(1).verdict, rebuilt.get(1).tags["reasons"]) == ("rolled back", "Too jumpy.")
