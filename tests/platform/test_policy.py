import pytest

from lastro_runtime.rpc.policy import AccessPolicy
from tests.support import CommandLine


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[callers]\npayments = ["accounts.*"]', "Lastro's own"),
        ('[callers]\nshop = ["Deposit"]', r"write it like accounts\.GetBalance"),
        ('[callers]\nshop = ["ledger.Deposit"]', r"write it like accounts\.GetBalance"),
        ('[callers]\nshop = "accounts.Deposit"', "Expected `array`"),
        ('[callers]\n"Shop 1" = []', "does not match"),
        ('shop = ["accounts.Deposit"]', "unknown field `shop`"),
        ("[callers", "is not a policy"),
    ],
)
def test_a_wrong_policy_is_refused_by_cause(tmp_path, text, cause):
    (file := tmp_path / "policy.toml").write_text(text)
    with pytest.raises(ValueError, match=cause):
        AccessPolicy(file)


def test_a_policy_saved_on_windows_grants_what_it_says_and_no_more(tmp_path):
    (file := tmp_path / "policy.toml").write_bytes(
        '[callers]\r\nshop = ["accounts.Get*"]\r\n'.encode("utf-8-sig")
    )
    policy = AccessPolicy(file)

    assert "shop" in policy.callers_of("accounts", "GetBalance")
    assert "shop" not in policy.callers_of("accounts", "Withdraw")
    assert "shop" not in policy.callers_of("audit", "GetBalance")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"LASTRO_POLICY_FILE": "misspelt.toml"}, "accounts.Depsit, which accounts does not offer"),
        ({"LASTRO_TLS_DIR": None}, "without LASTRO_TLS_DIR"),
    ],
)
async def test_a_service_does_not_start_with_a_policy_that_it_cannot_apply(
    secure, tmp_path, monkeypatch, settings, cause
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "misspelt.toml").write_text('[callers]\nshop = ["accounts.Depsit"]')
    unbound = {
        "LASTRO_LISTEN": "127.0.0.1:0",
        "LASTRO_METRICS_LISTEN": "",
        "LASTRO_HEALTH_LISTEN": "",
    }
    env = secure.plan.programs["accounts"].env | unbound | settings
    env = {name: value for name, value in env.items() if value is not None}

    run = await CommandLine(secure.home.path, **env)("serve", "accounts")

    assert run.code == 2 and cause in run.err and "Traceback" not in run.err
