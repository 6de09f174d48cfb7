// Loaded into every node process of a command. Finds out whether the process is a test runner.
// Any version of node must be able to parse this file.
"use strict";

try {
  if (parseInt(process.versions.node, 10) >= 14) require("./detect.cjs");
} catch (error) {
  // The command goes on without a report.
}
