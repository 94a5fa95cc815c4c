from lastro_dev.stack.plan import Plan
from lastro_sandbox.pix.parties import BANK_ISPB


def wire(plan: Plan) -> None:
    files_url = f"http://{plan.home.address('sandbox')}"
    plan.service("reconciler", {"LASTRO_ISPB": BANK_ISPB, "LASTRO_SPI_FILES_URL": files_url})
