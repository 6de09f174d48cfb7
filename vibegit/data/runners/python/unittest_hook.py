"""Reports each test of the outermost unittest suite, whatever runs it. The names of report.py are in scope."""

# mypy: ignore-errors
import atexit
import os
import sys
from traceback import format_exception, walk_tb

__unittest = True  # unittest leaves such frames out of its tracebacks

STATUSES = {
    "addSuccess": "passed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
    "addError": "failed",
    "addFailure": "failed",
    "addUnexpectedSuccess": "failed",
}
DJANGO_OPTIONS_WITH_VALUE = ("--settings", "--pythonpath", "--testrunner", "--tag", "--exclude-tag", "-k")


def install(module):
    def call(self, *arguments, **keywords):
        recorder = None if under_way or not arguments else begin(self, arguments[0])
        try:
            return self.run(*arguments, **keywords)
        finally:
            if recorder:
                recorder.end()

    module.BaseTestSuite.__call__ = call
    if not under_way:
        os.environ[PARENT] = str(os.getpid())
        atexit.register(report_crash)


@quietly
def report_crash():
    """A test script that cannot be imported ends Python, and so does a named module, unless by ImportError."""
    if has_reported or not isinstance(getattr(sys, "last_value", None), Exception):
        return
    if main_module() == "unittest":
        frames = [frame for frame, _ in walk_tb(sys.last_traceback)]
        modules = [frame.f_code.co_filename for frame in frames if frame.f_code.co_name == "<module>"]
        path = modules[1] if len(modules) > 1 else sys.last_value.filename  # the first is unittest's own
    elif os.path.basename(sys.argv[0]).startswith("test") or sys.argv[0].endswith("_test.py"):
        path = sys.argv[0]
    else:
        return
    path = os.path.join(START[0], path)
    module = os.path.splitext(os.path.relpath(path, START[0]))[0].replace(os.sep, ".")
    message = "".join(format_exception(sys.last_type, sys.last_value, sys.last_traceback))
    report = Report("unittest")
    describe(report)
    record = {"key": path, "path": path, "module": module, "name": "", "status": "failed", "message": message}
    report.add(dict(record, is_load_error=True))


@quietly
def begin(suite, result):
    if not isinstance(result, sys.modules["unittest"].TestResult):
        return None
    return Recorder(suite, result)


def tests_in(suite):
    """It does not iterate, since a suite may make its tests as they are asked for."""
    members = getattr(suite, "subsuites", None) or getattr(suite, "_tests", None)
    if not isinstance(members, list):
        return [suite]
    return [test for member in members for test in tests_in(member)]


def find_module(name, message):
    """The file of a module that could not be imported. unittest may give only the last part of its name."""
    endings = [os.path.join(*name.split(".")) + ending for ending in (".py", os.sep + "__init__.py")]
    traced = [line.split('"')[1] for line in message.splitlines() if line.startswith('  File "')]
    paths = [path for path in traced for ending in endings if path.endswith(os.sep + ending)]
    paths += [os.path.join(folder, ending) for folder in sys.path for ending in endings]
    return next((os.path.abspath(path) for path in paths if os.path.isfile(path)), "")


@quietly
def identify(test, folder):
    module, name = type(test).__module__, test.id()
    if module == "unittest.loader":  # it stands for a module that failed to import, or skipped itself
        module = test._testMethodName
        path = find_module(module, str(getattr(test, "_exception", "")))
        is_load_error = type(test).__name__ == "_FailedTest"
        return {"path": path, "module": module, "name": "", "is_load_error": is_load_error}
    path = getattr(sys.modules.get(module), "__file__", None)
    if path and name.startswith(module + "."):
        return {"path": os.path.join(folder, path), "module": module, "name": name[len(module) + 1 :]}
    return {"path": "", "module": "", "name": name}


def describe(report):
    if main_module() == "unittest":
        report.describe([*interpreter(), "-m", "unittest"])
    elif "django.core.management" in sys.modules and sys.argv[1:2] == ["test"]:
        program = ["-m", main_module()] if main_module() else sys.argv[:1]
        options = []
        for word, following in zip(sys.argv[2:], [*sys.argv[3:], ""]):
            if word in DJANGO_OPTIONS_WITH_VALUE:
                options += [word, following]
            elif word.partition("=")[0] in (*DJANGO_OPTIONS_WITH_VALUE, "--keepdb"):
                options.append(word)
        report.describe([*interpreter(), *program, "test", "--noinput", *options])
    else:
        program = ["-m", main_module()] if main_module() else sys.argv[:1]
        report.describe([*interpreter(), *program, *sys.argv[1:]], START[0])
        report.add({"takes_no_module": True})


class Recorder:
    def __init__(self, suite, result):
        self.result = result
        self.own_attributes = dict(vars(result))
        self.planned = list(filter(None, (identify(test, START[0]) for test in tests_in(suite))))
        self.records = {}
        self.test = self.record = None
        self.count = 0
        self.report = Report("unittest")
        quietly(describe)(self.report)
        self.methods = [*STATUSES, "startTest", "stopTest", "addSubTest"]
        for name in self.methods:
            self.listen(name)
        # It matters only once a test has failed, and the command fails all the same.
        for holder in (result, suite):
            if vars(holder).get("failfast"):
                holder.failfast = False

    @quietly
    def listen(self, name):
        original = getattr(self.result, name)

        def method(*arguments, **keywords):
            self.note(name, *arguments)
            return original(*arguments, **keywords)

        method.__wrapped__ = original
        setattr(self.result, name, method)

    @quietly
    def end(self):
        self.report.close()
        for name in self.methods:
            vars(self.result).pop(name, None)
            if name in self.own_attributes:
                setattr(self.result, name, self.own_attributes[name])

    @quietly
    def note(self, method, test, *details):
        if method == "startTest":
            self.start(test)
        elif method == "stopTest":
            if not self.record["status"]:  # only its subtests were reported, as skipped
                self.settle(self.record, "skipped", "")
        elif method == "addSubTest":
            if details[1] is not None:
                self.settle(self.record, "failed", "%s\n%s" % (details[0], explain(details[1])))
        elif type(test).__name__ == "_ErrorHolder":
            self.settle_fixture(test.id(), STATUSES[method], explain(*details))
        elif type(test).__name__ != "_SubTest" or STATUSES[method] == "failed":
            if getattr(test, "test_case", test) is not self.test and test is not self.test:
                self.start(test)  # Python 3.12.1 does not start a skipped test
            self.settle(self.record, STATUSES[method], explain(*details))

    def start(self, test):
        if test is not self.test:  # the same object again is another attempt
            self.count += 1
        self.test = test
        self.record = dict(identify(test, START[0]), key=str(self.count), status="")
        self.records[self.record["module"], self.record["name"]] = self.record
        self.report.add(dict(self.record, status="failed", message=UNFINISHED))

    def settle(self, record, status, message):
        if record["status"] != "failed":
            record.update(status=status, message=(message or "") if status == "failed" else "")
            self.report.add(record)

    def settle_fixture(self, description, status, message):
        """Such as `setUpClass (module.Class)`. Its outcome is that of the tests that it serves."""
        fixture, _, scope = description.rstrip(")").partition(" (")
        if fixture.endswith("Module"):
            tests = [test for test in self.planned if test["module"] == scope]
        else:
            tests = [
                test for test in self.planned if (test["module"] + "." + test["name"]).startswith(scope + ".")
            ]
        for test in tests or [{"path": "", "module": "", "name": description}]:
            key = test["module"], test["name"]
            record = self.records.setdefault(key, dict(test, key=" ".join(key), status=""))
            if status == "failed" or not record["status"]:
                self.settle(record, status, message)


@quietly
def explain(error="It passed, and was expected to fail."):
    if not isinstance(error, tuple):
        return str(error)
    kind, value, traceback = error
    while traceback and "__unittest" in traceback.tb_frame.f_globals:
        traceback = traceback.tb_next
    length, entry = 0, traceback
    while entry and "__unittest" not in entry.tb_frame.f_globals:
        length, entry = length + 1, entry.tb_next
    return "".join(format_exception(kind, value, traceback, length))
