// Reports node:test from inside each test file's process. It adds no --test-reporter, since that would
// replace the default one, or clash with the project's own.
"use strict";

const { AsyncResource } = require("async_hooks");
const report = require("./report.cjs");

const isChild = Boolean(process.env.NODE_TEST_CONTEXT);
const isParent = !isChild && process.execArgv.includes("--test");
const seen = { tests: false, results: false, failure: false, error: undefined };
const streams = new WeakSet();
let entry = "";
let hasBegun = false;

function watch() {
  if (isParent) report.writeLaunch("node_test");
  if (isChild) begin();
  // Every test is an AsyncResource that is given the stream of events as its `reporter`.
  const observe = report.guarded(onTestCreated);
  Object.defineProperty(AsyncResource.prototype, "reporter", {
    configurable: true,
    set(value) {
      Object.defineProperty(this, "reporter", { value, configurable: true, enumerable: true, writable: true });
      observe(this, value);
    },
  });
  process.on("uncaughtExceptionMonitor", report.guarded(onUncaught));
}

function onTestCreated(test, events) {
  if (seen.tests || events.constructor.name !== "TestsStream") return;
  // The first to get a stream is the root, and a FileTest stands for another process.
  const isRoot = !streams.has(events);
  streams.add(events);
  if (isRoot || test.constructor.name === "FileTest") return;
  seen.tests = true;
  begin();
  listen(events);
}

function onUncaught(error) {
  seen.error = error;
  if (!isParent && usesNodeTest()) begin();
}

function usesNodeTest() {
  return process.moduleLoadList.includes("NativeModule test");
}

function begin() {
  if (hasBegun) return;
  hasBegun = true;
  report.unhookChildren();
  if (!isParent) {
    entry = process.argv[1] || "";
    report.writeLaunch("node_test", { entry, parent_pid: isChild ? process.ppid : 0 });
  }
  if (!entry) return;
  // Other listeners may still change the exit code, so this comes after them all.
  const emit = process.emit;
  process.emit = function (name, ...args) {
    try {
      return emit.call(this, name, ...args);
    } finally {
      if (name === "exit") report.guarded(end)(Number(process.exitCode ?? args[0]));
    }
  };
}

function listen(events) {
  const open = [];
  const number = report.numbering();
  const onStart = ({ name, nesting }) => {
    open.length = nesting;
    if (nesting) open[nesting - 1].hasChildren = true;
    open.push({ name, hasChildren: false });
  };
  const onResult = (data, hasPassed) => {
    const { error, type } = data.details || {};
    const own = open[data.nesting] && open[data.nesting].name === data.name ? open[data.nesting] : {};
    const isSkipped = [data.skip, data.todo, data.expectFailure && hasPassed].some((flag) => flag || flag === "");
    const isOwnFailure = !hasPassed && !isSkipped && error.failureType !== "subtestsFailed";
    if ((type === "suite" || own.hasChildren) && !isOwnFailure) return;
    let status = hasPassed ? "passed" : "failed";
    if (isSkipped) status = "skipped";
    seen.results = true;
    if (status === "failed") seen.failure = true;
    const titles = [...open.slice(0, data.nesting).map((test) => test.name), data.name];
    // A failed hook of the whole file is named after the file's absolute path.
    if (data.name === entry || data.name === data.file) titles.pop();
    const file = entry || data.file;
    report.writeTest(file, titles, status, status === "failed" ? error.cause || error : "", number(file, titles));
  };
  events.on("test:start", report.guarded(onStart));
  events.on("test:pass", report.guarded((data) => onResult(data, true)));
  events.on("test:fail", report.guarded((data) => onResult(data, false)));
}

function end(exitCode) {
  const { error } = seen;
  if (exitCode === 0) {
    if (!seen.tests) report.writeTest(entry, [], "passed");
  } else if (error && !seen.results && (usesNodeTest() || cannotLoad(error))) {
    report.writeLoadError(entry, error);
  } else if (!seen.failure) {
    report.writeTest(entry, [], "failed", error || `The process ended with exit code ${exitCode}.`);
  }
  report.write({ kind: "end" });
}

function cannotLoad(error) {
  return error.name === "SyntaxError" || /MODULE_NOT_FOUND|ERR_REQUIRE_ESM|ERR_UNKNOWN_FILE/.test(error.code);
}

module.exports = { watch };
