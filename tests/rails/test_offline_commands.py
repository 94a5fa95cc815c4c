import json

import pytest
from typer.testing import CliRunner

from lastro_cli.commands.pix.offline import app
from lastro_cli.payments.errors import Unreadable
from lastro_rails import brcode, spi
from tests.rails.specimens import BODIES, HEADER
from tests.support import CommandLine

CODE = brcode.encode(brcode.BrCode(key="ok@sandbox.test", amount_cents=550, name="A", city="B"))


@pytest.fixture
def inspect(tmp_path):
    def run(raw, *options):
        (file := tmp_path / "message.xml").write_bytes(raw)
        arguments = ["inspect", str(file), *map(str, options)]
        return CliRunner().invoke(app, arguments, catch_exceptions=False).output

    return run


async def test_decode_and_inspect_need_no_stack(tmp_path, signer):
    lastro = CommandLine(tmp_path / "no-stack")
    decoded = await lastro.json("pix", "decode", CODE)
    assert (decoded["key"], decoded["amount_cents"]) == ("ok@sandbox.test", 550)
    changed = await lastro("pix", "decode", CODE.replace("5.50", "9.50"), "--json")
    assert changed.code == 1 and "checksum" in json.loads(changed.out)["message"]
    (file := tmp_path / "order.xml").write_bytes(spi.write(BODIES[0], HEADER, signer))
    shown = await lastro.json("pix", "inspect", file)
    assert (shown["type"], shown["transfers"][0]["amount_cents"]) == ("pacs.008", 38050)


def test_inspect_prints_every_message(inspect, signer, keys):
    for body in BODIES:
        shown = inspect(spi.write(body, HEADER, signer), "--certificates", keys.trusted)
        assert body.KIND in shown and HEADER.message_id in shown and " valid" in shown


def test_inspect_shows_a_changed_message_but_does_not_vouch_for_it(inspect, signer, keys):
    changed = spi.write(BODIES[0], HEADER, signer).replace(b"380.50", b"999.00")
    assert "R$ 999,00" in inspect(changed) and "not checked" in inspect(changed)
    with pytest.raises(Unreadable, match="not what was signed"):
        inspect(changed, "--certificates", keys.trusted)


def test_inspect_prints_a_message_that_the_bank_does_not_use(inspect, signer):
    raw = spi.write(spi.SystemNotice("recorrente"), HEADER, signer)
    shown = inspect(raw.replace(b"admi.004", b"pain.013"))
    assert "pain.013" in shown and "recorrente" in shown


def test_inspect_reads_a_file_as_editors_save_it(inspect, signer):
    raw = spi.write(BODIES[0], HEADER, signer)
    for saved in (b"\xef\xbb\xbf" + raw, b"\r\n" + raw.replace(b"><", b">\r\n<") + b"\r\n"):
        assert inspect(saved) == inspect(raw)
    with pytest.raises(Unreadable, match="UTF-8"):
        inspect(raw.decode().encode("utf-16"))
