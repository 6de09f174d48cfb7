// Writes this process's report, one JSON record a line, and keeps the hooks out of what the tests start.
"use strict";

// Taken now, since tests replace them with mocks.
const { openSync, writeSync, realpathSync } = require("fs");
const { stringify } = JSON;
const { env } = process;

const OPTION = `--require ${stringify(`${__dirname}/preload.cjs`)}`;
const WRAPPER_FOLDER = `${__dirname}/bin`;
const SETTINGS = /^(NODE_(OPTIONS|ENV|PATH|NO_WARNINGS)|TZ|BABEL_ENV|TS_NODE_\w+|TSX_TSCONFIG_PATH)$/;

// The time comes first, so that reports are read in the order in which their processes began.
const reportPath = `${__dirname}/${String(process.hrtime.bigint()).padStart(22, "0")}-${process.pid}.jsonl`;
const launch = { cwd: process.cwd(), node_options: [...process.execArgv], argv: process.argv.slice(1), env: {} };
for (const name of Object.keys(env)) {
  if (SETTINGS.test(name)) launch.env[name] = name === "NODE_OPTIONS" ? withoutOption(env[name]) : env[name];
}
launch.bin_folders = (env.PATH || "").split(":").filter((folder) => folder.endsWith("/node_modules/.bin"));
let descriptor;

function withoutOption(options) {
  return options.split(`${OPTION} `).join("").split(OPTION).join("");
}

/** A fault in a hook costs the report, and never the command. */
function guarded(action) {
  return function (...args) {
    try {
      return action.apply(this, args);
    } catch {
      return undefined;
    }
  };
}

const write = guarded((record) => {
  if (descriptor === undefined) descriptor = openSync(reportPath, "a");
  writeSync(descriptor, `${stringify(record)}\n`);
});

/** Calls `observe` with the same arguments before each call of the method. */
function before(object, method, observe) {
  const original = object[method];
  const safely = guarded(observe);
  object[method] = function (...args) {
    safely.apply(this, args);
    return original.apply(this, args);
  };
}

function setWrapperOnPath(isWanted, variables = env) {
  if (variables.PATH === undefined) return;
  const folders = variables.PATH.split(":").filter((folder) => folder !== WRAPPER_FOLDER);
  variables.PATH = (isWanted ? [WRAPPER_FOLDER, ...folders] : folders).join(":");
}

function unhookChildren() {
  const options = withoutOption(env.NODE_OPTIONS || "");
  if (options) env.NODE_OPTIONS = options;
  else delete env.NODE_OPTIONS;
}

function realPath(path) {
  try {
    return path && realpathSync.native(path);
  } catch {
    return path;
  }
}

const describe = guarded((error) => {
  const message = String((error && error.message) || error || "");
  const stack = String((error && error.stack) || "");
  const lines = (stack.includes(message) ? stack : `${message}\n${stack}`).split("\n");
  const own = lines.filter((line) => !/^\s+at /.test(line) || !(line.includes("node:") || line.includes(__dirname)));
  return own.join("\n").replace(/\x1b\[[\d;]*m/g, "").trim().slice(0, 8000);
});

/** For one run of a file, or of several: a function that gives 1 for the first test with those titles, and so on. */
function numbering() {
  const seen = new Map();
  return (file, titles) => {
    const key = stringify([file, titles]);
    seen.set(key, (seen.get(key) || 0) + 1);
    return seen.get(key);
  };
}

module.exports = {
  isHooked: (env.NODE_OPTIONS || "").includes(OPTION),
  launch,
  before,
  describe,
  guarded,
  numbering,
  realPath,
  setWrapperOnPath,
  unhookChildren,
  write,
  writeLaunch: (runner, more) => write({ kind: "launch", runner, pid: process.pid, ...launch, ...more }),
  writeTest: (file, titles, status, error, number) =>
    write({ kind: "test", file, titles, status, message: describe(error), number }),
  writeLoadError: (file, error) =>
    write({ kind: "test", file, titles: [], status: "failed", message: describe(error), is_load_error: true }),
};
