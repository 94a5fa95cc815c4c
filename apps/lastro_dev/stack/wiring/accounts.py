from lastro_dev.stack.plan import Plan


def wire(plan: Plan) -> None:
    plan.service("accounts", log_databases=plan.options.databases)
