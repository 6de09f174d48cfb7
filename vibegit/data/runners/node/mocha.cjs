// Reports Mocha, by watching the events of its runner. The project's reporter stays as it is.
"use strict";

const Module = require("module");
const report = require("./report.cjs");

const number = report.numbering();
// A test that calls `done` twice passes and then fails, and is still one test.
const numbers = new WeakMap();

function watch() {
  const load = Module.prototype.load;
  Module.prototype.load = function (file) {
    const result = load.apply(this, arguments);
    if (/\/mocha\/lib\/mocha\.c?js$/.test(file)) report.guarded(watchMocha)(this.exports);
    return result;
  };
}

function watchMocha(Mocha) {
  // Only the first instance counts. Any other was made by a test.
  let main;
  let runner;
  let loading;

  report.before(Mocha.prototype, "loadFilesAsync", begin);
  report.before(Mocha.prototype, "run", begin);

  function begin() {
    if (main) return;
    main = this;
    // Not sooner, since Mocha starts itself again when it is given options for node.
    report.unhookChildren();
    report.writeLaunch("mocha", { files: this.files });
    this.suite.bail(false);
    this.options.bail = false;
    this.suite.on("pre-require", (context, file) => (loading = file));
    this.suite.on("post-require", () => (loading = undefined));
  }

  const loadFilesAsync = Mocha.prototype.loadFilesAsync;
  Mocha.prototype.loadFilesAsync = function (...args) {
    return loadFilesAsync.apply(this, args).catch((error) => {
      if (this === main && loading) report.writeLoadError(loading, error);
      throw error;
    });
  };

  report.before(Mocha.Runner.prototype, "emit", function (event, test, error) {
    if (event === "start" && !runner) runner = this;
    if (this !== runner) return;
    if (event === "pass") writeTest(test, "passed");
    if (event === "pending") writeTest(test, "skipped");
    if (event === "fail") writeTest(test, "failed", error);
  });
}

function writeTest(test, status, error) {
  const file = test.file || (test.parent && test.parent.file) || "";
  if (!numbers.has(test)) numbers.set(test, number(file, test.titlePath()));
  report.writeTest(file, test.titlePath(), status, error, numbers.get(test));
}

module.exports = { watch };
