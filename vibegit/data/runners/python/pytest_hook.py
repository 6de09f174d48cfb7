"""Adds a plugin that reports each test to the outermost pytest. The names of report.py are in scope."""

# mypy: ignore-errors
import os
import sys


def install(module):
    original = module.get_config

    def get_config(*arguments, **keywords):
        config = original(*arguments, **keywords)
        if not under_way:
            register(config, module.hookimpl)
        return config

    module.get_config = get_config


@quietly
def register(config, hookimpl):
    recorder = Recorder(config)
    config.add_cleanup(recorder.report.close)

    class Plugin:
        @hookimpl(hookwrapper=True)
        def pytest_load_initial_conftests(self):
            outcome = yield
            recorder.loaded_conftests(outcome)

        @hookimpl(tryfirst=True)
        def pytest_configure(self):
            recorder.configure()

        def pytest_collectstart(self, collector):
            recorder.locate(collector)

        def pytest_collectreport(self, report):
            recorder.collected(report)

        def pytest_runtest_logstart(self, nodeid):
            recorder.start(nodeid)

        @hookimpl(trylast=True)
        def pytest_runtest_logreport(self, report):
            recorder.log(report)

    config.pluginmanager.register(Plugin(), "vibegit-report")


class Recorder:
    def __init__(self, config):
        self.config = config
        self.report = Report("pytest")
        self.paths = {}
        self.tests = {}
        self.count = 0

    @quietly
    def loaded_conftests(self, outcome):
        error = outcome.excinfo[1]
        if type(error).__name__ == "ConftestImportFailure":
            cause = getattr(error, "cause", None) or error.excinfo[1]
            self.load_error(str(error.path), "", "%s: %s" % (type(cause).__name__, cause))

    @quietly
    def configure(self):
        option = self.config.option
        parameters = getattr(self.config, "invocation_params", None)
        arguments = [str(word) for word in parameters.args] if parameters else sys.argv[1:]
        self.report.describe(self.command(arguments))
        # Both matter only once something has failed, and the command fails all the same.
        option.continue_on_collection_errors = True
        if option.maxfail:
            option.maxfail = 0
            if parameters and getattr(option, "numprocesses", None) and "--" not in arguments:
                object.__setattr__(parameters, "args", (*parameters.args, "--maxfail=0"))  # for the workers

    def command(self, arguments):
        """The invocation without its paths."""
        option = self.config.option
        backwards = [word for word in reversed(arguments) if word != "--"]
        for path in option.file_or_dir or ():
            if path in backwards:
                backwards.remove(path)
        options = backwards[::-1]
        if getattr(option, "numprocesses", None):
            options.append("-n0")
        if getattr(option, "cov_source", None):
            options.append("--no-cov")  # one file would miss the least coverage that the project asks for
        if not main_module() and os.path.basename(sys.argv[0]) in ("pytest", "py.test", "pytest-3"):
            return [*interpreter(), sys.argv[0], *options]  # unlike -m, it leaves the folder off sys.path
        return [*interpreter(), "-m", "pytest", *options]

    @quietly
    def locate(self, collector):
        """The id of a file outside pytest's rootdir does not say where it is."""
        if "::" not in collector.nodeid:
            self.paths[collector.nodeid] = str(getattr(collector, "path", None) or collector.fspath)

    def split(self, nodeid):
        file, _, name = nodeid.partition("::")
        root = str(getattr(self.config, "rootpath", None) or self.config.rootdir)
        if getattr(self.config.option, "dist", "") == "loadgroup" and name.rfind("@") > name.rfind("]"):
            name = name.rpartition("@")[0]
        return self.paths.get(file) or os.path.join(root, file), name.replace("::()", "")

    @quietly
    def collected(self, report):
        if report.failed:
            self.load_error(*self.split(report.nodeid), str(report.longrepr))

    def load_error(self, path, name, message):
        record = {"key": path + name, "path": path, "name": name, "status": "failed", "message": message}
        self.report.add(dict(record, is_load_error=True))

    @quietly
    def start(self, nodeid):
        test = self.tests.get(nodeid)
        if test is None or test["status"]:  # an attempt that is to be repeated has no status
            self.count += 1
            path, name = self.split(nodeid)
            test = self.tests[nodeid] = {"key": str(self.count), "path": path, "name": name, "status": ""}
        self.report.add(dict(test, status="failed", message=UNFINISHED))

    @quietly
    def log(self, report):
        if report.nodeid not in self.tests:
            self.start(report.nodeid)
        test = self.tests[report.nodeid]
        is_subtest = type(report).__name__.lower() == "subtestreport"
        if report.outcome not in ("passed", "failed", "skipped"):  # such as "rerun"
            test.update(status="", message="")
        elif test["status"] == "failed":
            return
        elif report.failed:
            test.update(status="failed", message=str(report.longrepr))
        elif is_subtest or (report.passed and report.when == "setup"):
            return
        elif report.when != "teardown":
            test["status"] = "skipped" if hasattr(report, "wasxfail") else report.outcome
        elif test["status"]:
            return
        self.report.add(test)
