// Starts the hook that fits this process.
"use strict";

const report = require("./report.cjs");

const PACKAGE_MANAGER = /\/(npm-cli|npx-cli|pnpm|pnpx|yarn[\d.-]*|corepack|cross-env(-shell)?)(\.[cm]?js)?$/;
const YARN = /\/yarn[\d.-]*(\.c?js)?$/;
const JEST = /\/(jest|jest-cli)\/bin\/jest\.js$|\/(react-scripts|craco(\/dist)?)\/scripts\/test\.js$/;
const MOCHA = /\/mocha\/(bin\/_?mocha(\.js)?|lib\/cli(\/cli\.js|\/index\.js)?)$/;
const VITEST = /\/vitest\/(vitest\.mjs|dist\/cli\.js)$/;

if (report.isHooked && require("worker_threads").isMainThread) {
  const program = report.realPath(process.argv[1] || "");
  report.setWrapperOnPath(PACKAGE_MANAGER.test(program));
  if (YARN.test(program)) {
    // Yarn puts a `node` of its own first on the PATH of a script.
    report.before(require("child_process"), "spawn", (file, args, options) => {
      report.setWrapperOnPath(true, options.env);
    });
  }
  if (process.env.PYTEST_CURRENT_TEST || process.env.VIBE_IN_TEST) report.unhookChildren();
  else if (JEST.test(program)) require("./jest.cjs").watch();
  else if (MOCHA.test(program)) require("./mocha.cjs").watch();
  else if (VITEST.test(program)) require("./vitest.cjs").watch(program);
  else require("./node_test.cjs").watch();
}
