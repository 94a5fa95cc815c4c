from lastro_dev.stack.plan import Plan
from lastro_sandbox.pix.keys import Keys


def wire(plan: Plan) -> None:
    keys = Keys(plan.home.folder("spi")).ensure()
    env = {"LASTRO_DATA_DIR": plan.home.folder("sandbox"), "LASTRO_SPI_KEYS_DIR": keys.folder}
    plan.program("sandbox", {name: str(path) for name, path in env.items()})
