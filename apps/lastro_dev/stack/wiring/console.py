from lastro_dev.stack.home import CONSOLE_TOKEN
from lastro_dev.stack.plan import Plan


def wire(plan: Plan) -> None:
    env = {"LASTRO_CONSOLE_TOKEN": plan.home.secret(CONSOLE_TOKEN)}
    if plan.options.tracing:
        env["LASTRO_CONSOLE_TRACE_URL"] = f"http://{plan.home.address('jaeger')}/trace/{{trace_id}}"
    plan.program("console", env)
