"""Who is in the SPI, and who settles for whom."""

from lastro_rails import spi
from lastro_sandbox.pix.central_bank import UnitOfWork


class Members:
    def __init__(self, unit: UnitOfWork) -> None:
        self._unit = unit
        rows = unit.db.execute("SELECT ispb, settling_ispb, enabled FROM members").fetchall()
        self._settling: dict[str, str] = {
            row["ispb"]: row["settling_ispb"] for row in rows if row["settling_ispb"]
        }
        self._accounts: dict[str, str] = {}
        self.excluded = {spi.SPI_ISPB} | {row["ispb"] for row in rows if not row["enabled"]}

    def account_of(self, ispb: str) -> str:
        """Whose Conta PI serves it. Empty for a simulated bank."""
        if (account := self._accounts.get(ispb)) is None:
            direct = self._unit.central_bank.is_participant(ispb)
            account = self._accounts[ispb] = ispb if direct else self._settling.get(ispb, "")
        return account

    def record_notice(self, notice: spi.ParticipantNotice) -> None:
        self._unit.db.execute(
            """INSERT INTO members (ispb, settling_ispb, enabled) VALUES (?, '', ?)
               ON CONFLICT DO UPDATE SET enabled = excluded.enabled""",
            (notice.ispb, notice.enabled),
        )

    def register(self, header: spi.Header, asked: spi.IndirectRegistration) -> spi.IndirectAdvice:
        indirect = asked.cnpj[:8]
        if asked.settling_ispb != header.sender:
            return spi.IndirectAdvice(header.message_id, "REJT", "DIR2")
        if account := self.account_of(indirect):
            reason = {indirect: "DIR1", header.sender: "IND2"}.get(account, "IND5")
            return spi.IndirectAdvice(header.message_id, "REJT", reason)
        self._unit.db.execute(
            "INSERT OR REPLACE INTO members (ispb, settling_ispb, enabled) VALUES (?, ?, true)",
            (indirect, header.sender),
        )
        return spi.IndirectAdvice(header.message_id, "COMP", indirect_ispb=indirect)

    def remove(self, header: spi.Header, asked: spi.IndirectRemoval) -> spi.IndirectAdvice:
        if self._settling.get(asked.indirect_ispb) != header.sender:
            return spi.IndirectAdvice(header.message_id, "REJT", "IND3")
        self._unit.db.execute("DELETE FROM members WHERE ispb = ?", (asked.indirect_ispb,))
        return spi.IndirectAdvice(header.message_id, "COMP", indirect_ispb=asked.indirect_ispb)
