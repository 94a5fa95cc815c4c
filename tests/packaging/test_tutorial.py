import sys

from tests.packaging.pages import blocks, run
from tests.support import eventually


async def test_the_tutorial_prints_what_it_shows_and_moves_no_money_when_run_again(
    stack, bank, tmp_path
):
    async def pix_can_be_sent():
        return all(channel.up for channel in (await bank.payments.get_channel_status()).channels)

    await eventually(pix_can_be_sent)
    (tmp_path / "wallet.py").write_text(blocks("tutorial.md", "python"))
    command, home = (sys.executable, "wallet.py"), stack.home.path

    first = await run(*command, cwd=tmp_path, LASTRO_HOME=home)
    second = await run(*command, cwd=tmp_path, LASTRO_HOME=home)

    assert first == blocks("tutorial.md", "text")
    assert second.splitlines()[0:2] == ["NOT_YOUR_ACCOUNT", "R$ 300,00 replayed: True"]
    assert second.splitlines()[-6:] == first.splitlines()[-6:]
