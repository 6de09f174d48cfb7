// Reports Vitest, by watching what it tells its reporters. A --reporter would replace those in the config.
"use strict";

const fs = require("fs");
const path = require("path");
const { pathToFileURL } = require("url");
const report = require("./report.cjs");

function watch(program) {
  report.unhookChildren();
  const dist = path.join(program.replace(/\/(vitest\.mjs|dist\/cli\.js)$/, ""), "dist");
  // Once node has set up the project's own loaders.
  setImmediate(() => findClass(dist).then(watchVitest).catch(() => {}));
}

/** The package does not export the class, but the chunk that the command line loads does. */
async function findClass(dist) {
  for (const folder of ["chunks", "vendor"].map((name) => path.join(dist, name)).filter(fs.existsSync)) {
    for (const name of fs.readdirSync(folder).filter((name) => /^(cli-api|node|index)\..*js$/.test(name))) {
      const file = path.join(folder, name);
      if (!/\bclass Vitest \{|\bVitest = class /.test(fs.readFileSync(file, "utf8"))) continue;
      const exported = Object.values(await import(pathToFileURL(file).href));
      const named = (name) => exported.find((value) => typeof value === "function" && value.name === name);
      return named("Vitest") || classMadeBy(named("VitestPlugin"));
    }
  }
}

/** In older versions only this function leads to the class: it makes an instance, which first sets `mode`. */
function classMadeBy(plugin) {
  let found;
  Object.defineProperty(Object.prototype, "mode", {
    configurable: true,
    set() {
      found = this.constructor;
      throw new Error("The instance is not needed.");
    },
  });
  try {
    plugin().catch(() => {});
  } finally {
    delete Object.prototype.mode;
  }
  return found;
}

function watchVitest(Vitest) {
  const written = new Set();
  let main;
  report.before(Vitest.prototype, "start", function (filters) {
    if (main) return;
    main = this;
    report.writeLaunch("vitest", { filters: filters || [] });
    for (const { config } of [this, ...this.projects]) config.bail = 0;
  });
  report.before(Vitest.prototype, "report", function (event) {
    const isOver = event === "onFinished" || event === "onTestRunEnd";
    if (this !== main || !(isOver || event === "onTaskUpdate")) return;
    for (const file of this.state.getFiles()) {
      if (written.has(file.id) || !(isOver || ["pass", "fail"].includes(stateOf(file)))) continue;
      written.add(file.id);
      writeFile(file);
    }
    if (!isOver || this.config.dangerouslyIgnoreUnhandledErrors) return;
    for (const error of this.state.getUnhandledErrors()) {
      if (!written.has(error)) report.writeTest(error.VITEST_TEST_PATH || "", ["Unhandled error"], "failed", error);
      written.add(error);
    }
  });
}

function stateOf(task) {
  return task.result ? task.result.state : task.mode;
}

function errorsOf(task) {
  const errors = (stateOf(task) === "fail" && task.result.errors) || [];
  // Each attempt adds its errors.
  return [...new Set(errors.map(report.describe))].join("\n");
}

function writeFile(file) {
  const project = file.projectName ? [`[${file.projectName}]`] : [];
  if (file.meta && file.meta.typecheck) project.push("[types]"); // the same file may be run as well
  if (!file.tasks.length && errorsOf(file)) report.writeLoadError(file.filepath, errorsOf(file));
  else writeSuite(file.filepath, file, project, report.numbering());
}

function writeSuite(file, suite, titles, number) {
  if (errorsOf(suite)) report.writeTest(file, titles, "failed", errorsOf(suite));
  for (const task of suite.tasks) {
    const own = [...titles, task.name];
    if (task.type === "suite") writeSuite(file, task, own, number);
    else report.writeTest(file, own, statusOf(task), errorsOf(task), number(file, own));
  }
}

function statusOf(test) {
  if (stateOf(test) === "fail") return "failed";
  return stateOf(test) === "pass" && !test.fails ? "passed" : "skipped";
}

module.exports = { watch };
