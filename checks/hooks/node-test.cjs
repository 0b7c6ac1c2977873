// Stands between a check and `node --test`, and adds a reporter that writes each test's result.
"use strict";
const { spawnSync } = require("child_process");
const fs = require("fs");
const { Report, hasTestFlag } = require("./report.cjs");

/** A reporter for node:test. Tests begin in the order of their source, each after those that it lies in. */
module.exports = async function* (events) {
  const titles = [];
  const tests = [];
  for await (const { type, data } of events) {
    if (type === "test:start") titles.splice(data.nesting, Infinity, data.name);
    if (type === "test:stderr" || type === "test:stdout") tests.push({ file: data.file, printed: data.message });
    if (type !== "test:pass" && type !== "test:fail") continue;
    const error = data.details.error || {};
    const file = (data.file || "").replace(/^file:\/\//, "");
    const isFile = data.nesting === 0 && data.name !== "" && file.endsWith(`/${data.name.replace(/^\//, "")}`);
    const isGroup = data.details.type === "suite" || isFile;
    const title = isFile ? "" : [...titles.slice(0, data.nesting), data.name].join(" > ");
    const output = String((error.cause && error.cause.stack) || error.stack || "");
    if (data.skip || data.todo) tests.push({ file, title, status: "skipped" });
    else if (type === "test:pass" && data.details.type !== "suite") tests.push({ file, title, status: "passed" });
    else if (type === "test:fail" && !(isGroup && error.failureType === "subtestsFailed")) {
      tests.push({ file, title, status: isGroup ? "blocked" : "failed", output });
    }
  }
  yield JSON.stringify(tests);
};

function node(words) {
  const { status } = spawnSync(process.execPath, words, { stdio: "inherit" });
  return status === null ? 137 : status;
}

function main(given) {
  if (!hasTestFlag(given) || !process.allowedNodeEnvironmentFlags.has("--test-reporter")) return node(given);
  const report = new Report();
  const count = (option) => given.filter((word) => word.split("=")[0] === option).length;
  const added = [`--test-reporter=${__filename}`, `--test-reporter-destination=${report.stem}.json`];
  if (!count("--test-reporter")) added.push("--test-reporter=spec");
  if (!count("--test-reporter-destination")) added.push("--test-reporter-destination=stdout");
  const status = node([...added, ...given]);
  const written = fs.existsSync(`${report.stem}.json`) && fs.readFileSync(`${report.stem}.json`, "utf8");
  if (!written) return status;
  const events = JSON.parse(written);
  for (const test of events.filter((event) => event.status)) {
    // Why a file could not be loaded is only in what it printed.
    const own = test.status === "blocked" ? events.filter((event) => test.file.endsWith(event.file)) : [];
    const printed = own.map((event) => event.printed || "").join("");
    report.add(test.file, test.title, test.status, printed + (test.output || ""));
  }
  report.save();
  // With a threshold for coverage, the exit code may have a second cause.
  const hasThreshold = given.some((word) => /^--test-coverage-(lines|branches|functions)/.test(word));
  return status === 1 && report.hasFailures() && !hasThreshold ? 0 : status;
}

if (require.main === module) process.exitCode = main(process.argv.slice(2));
