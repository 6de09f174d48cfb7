// Reports Jest, by adding this file to the reporters once Jest has read its config.
"use strict";

const Module = require("module");
const report = require("./report.cjs");

const STATUSES = { passed: "passed", failed: "failed" };

class Reporter {
  onTestResult(test, result) {
    report.guarded(writeFile)(result);
  }
}

function writeFile({ testFilePath: file, testResults: tests, testExecError: error, failureMessage }) {
  const number = report.numbering();
  for (const test of tests) {
    const status = test.failing && test.status === "passed" ? "skipped" : STATUSES[test.status] || "skipped";
    const message = status === "failed" ? test.failureMessages.join("\n") : "";
    const titles = [...test.ancestorTitles, test.title];
    report.writeTest(file, titles, status, message, number(file, titles));
  }
  if (!error) return;
  if (tests.length) report.writeTest(file, [], "failed", error);
  else report.writeLoadError(file, failureMessage || error);
}

function withReporter(configs, argv) {
  const { globalConfig } = configs;
  const reporters = [...(globalConfig.reporters || [["default", {}]]), [__filename, {}]];
  report.writeLaunch("jest", { filters: (argv._ || []).map(String) });
  return { ...configs, globalConfig: Object.freeze({ ...globalConfig, reporters, bail: 0 }) };
}

Reporter.watch = () => {
  report.unhookChildren();
  const original = Module.prototype.require;
  let isAdded = false;
  Module.prototype.require = function (name) {
    const exported = original.apply(this, arguments);
    if (isAdded || name !== "jest-config") return exported;
    // Old versions return no promise, and the oldest have only the second function.
    const reader = ["readConfigs", "readConfig"].find((key) => typeof exported[key] === "function");
    if (!reader) return exported;
    const read = (argv, ...rest) => {
      const result = exported[reader](argv, ...rest);
      if (isAdded) return result;
      isAdded = true;
      const add = (configs) => report.guarded(withReporter)(configs, argv) || configs;
      return result instanceof Promise ? result.then(add) : add(result);
    };
    const properties = Object.getOwnPropertyDescriptors(exported);
    return Object.defineProperties({}, { ...properties, [reader]: { value: read, enumerable: true } });
  };
};

module.exports = Reporter;
