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
    if (isAdded || name !== "jest-config" || typeof exported.readConfigs !== "function") return exported;
    const readConfigs = (argv, ...rest) => {
      const result = exported.readConfigs(argv, ...rest);
      if (isAdded || !(result instanceof Promise)) return result;
      isAdded = true;
      return result.then((configs) => report.guarded(withReporter)(configs, argv) || configs);
    };
    const properties = Object.getOwnPropertyDescriptors(exported);
    return Object.defineProperties({}, { ...properties, readConfigs: { value: readConfigs, enumerable: true } });
  };
};

module.exports = Reporter;
