"""Open the dashboard: watch, start and steer tasks."""


def command() -> None:
    from vibegit.cli.dashboard.terminal import open_dashboard

    open_dashboard()
