import pytest

from lastro_dev.stack.authority import Authority

POLICY = """[callers]
cli = ["*.*"]
teller = ["accounts.Deposit", "accounts.GetOutcome"]
idle = []
"""


@pytest.fixture(scope="package")
async def secure(own_stack, company):
    """The whole bank, as `lastro up --tls` runs it, with a second authority for callers."""

    def adjust(plan):
        plan.policy_file.write_text(POLICY)
        accounts = plan.programs["accounts"].env
        accounts["LASTRO_HEALTH_LISTEN"] = plan.home.address("accounts-health")
        accounts["LASTRO_CALLER_AUTHORITIES_FILE"] = str(company.certificate_file)

    async with own_stack(adjust, tls=True) as stack:
        yield stack


@pytest.fixture(scope="package")
def company(tmp_path_factory):
    authority = Authority(tmp_path_factory.mktemp("company"))
    authority.issue("first")
    return authority


@pytest.fixture(scope="package")
async def stack(own_stack):
    """For tests that need little more than a PostgreSQL server."""
    async with own_stack(only=["accounts"]) as stack:
        yield stack
