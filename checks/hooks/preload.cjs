// Node.js loads this when it starts. It hooks Jest, Vitest, Mocha and tape.
"use strict";
const { ChildProcess } = require("child_process");
const fs = require("fs");
const Module = require("module");
const path = require("path");
const { Report, atExit, hasTestFlag, isWanted, overhear } = require("./report.cjs");

const NODE_TEST = path.join(__dirname, "node-test.cjs");
const STATUS = { passed: "passed", failed: "failed", pass: "passed", fail: "failed" };

/** Neither Jest's report nor Vitest's says that coverage is too low, or that a teardown has failed. */
function watchForOtherTrouble() {
  const trouble = /Jest: .*(threshold|overage data)|ERROR: Coverage for|globalTeardown|Unhandled Error/;
  let troubled = false;
  overhear([process.stdout, process.stderr], (text) => (troubled = troubled || trouble.test(text)));
  return () => troubled;
}

/** Jest reports a test that is marked as failing, and fails, as passed. */
function markedAsFailing(file) {
  const calls = (fs.existsSync(file) && fs.readFileSync(file, "utf8").match(/\.failing\(\s*(["'`]).*?\1/g)) || [];
  return calls.map((call) => call.replace(/^.*?\s*["'`]/, "").slice(0, -1));
}

function readJest(report, results) {
  for (const { name, status, message, assertionResults: tests } of results.testResults) {
    const marked = markedAsFailing(name);
    for (const test of tests) {
      const title = [...(test.ancestorTitles || []), test.title].join(" > ");
      const isMarked = test.status === "passed" && marked.includes(test.title);
      const output = (test.failureMessages || []).join("\n");
      report.add(name, title, (!isMarked && STATUS[test.status]) || "skipped", output);
    }
    const unexplained = status === "failed" && !tests.some((test) => test.status === "failed");
    if (unexplained || /Test suite failed to run/.test(message)) report.add(name, "", "blocked", message);
  }
}

function readVitest(report, file, task, titles) {
  const { state, errors = [] } = task.result || {};
  const output = errors.map((error) => `${error.stack || error.message}\n${error.diff || ""}`).join("\n");
  if (!task.tasks) {
    report.add(file, titles.join(" > "), (!(task.fails && state === "pass") && STATUS[state]) || "skipped", output);
    return;
  }
  if (errors.length) report.add(file, titles.join(" > "), "blocked", output);
  for (const inner of task.tasks) readVitest(report, file, inner, [...titles, inner.name]);
}

/** The arguments without these options. Each may have a value, which matches `value` if it is a word of its own. */
function without(words, options, value) {
  const isOption = (word) => options.includes(String(word).split("=")[0]);
  return words.filter((word, at) => !isOption(word) && !(options.includes(words[at - 1]) && value.test(word)));
}

function jestArguments(given) {
  if (given.some((word) => /^--(listTests|showConfig|version|help|clearCache|outputFile)/.test(word))) return given;
  const report = new Report();
  const isTroubled = watchForOtherTrouble();
  atExit(() => {
    if (!fs.existsSync(`${report.stem}.json`)) return false;
    const results = JSON.parse(fs.readFileSync(`${report.stem}.json`, "utf8"));
    readJest(report, results);
    report.save();
    return report.hasFailures() && !isTroubled() && !results.wasInterrupted;
  });
  const own = without(given, ["--bail", "-b"], /^\d+$/);
  const files = (report.only || []).map((test) => test.file.replace(/[^\w/]/g, "."));
  return [...new Set(files), "--json", `--outputFile=${report.stem}.json`, "--no-bail", "--passWithNoTests"]
    .filter((word) => !own.includes(word))
    .concat(own);
}

function hookVitest() {
  const given = process.argv.slice(2);
  if (given.some((word) => /^(bench|list|init|--version|--help|--merge-reports)$/.test(word))) return;
  const report = new Report();
  const isTroubled = watchForOtherTrouble();
  let explained = false;
  globalThis.callboardHearsVitest = (files, unhandled = []) => {
    report.tests = [];
    // Files end in any order, and one file may be run by several projects.
    const sorted = [...files].sort((one, other) => String(one.projectName).localeCompare(String(other.projectName)));
    for (const file of sorted) readVitest(report, file.filepath, file, []);
    report.save();
    explained = report.hasFailures() && !unhandled.length;
  };
  atExit(() => explained && !isTroubled());
  const own = without(given, ["--bail", "--passWithNoTests"], /^\d+$/);
  const shown = own.some((word) => word.startsWith("--reporter")) ? [] : ["--reporter=default"];
  const files = new Set((report.only || []).map((test) => test.file));
  const added = [`--reporter=${path.join(__dirname, "vitest-reporter.mjs")}`, "--bail=0", "--passWithNoTests=true"];
  const end = own.includes("--") ? own.indexOf("--") : own.length;
  own.splice(end, 0, ...shown, ...added, ...files);
  process.argv.splice(2, Infinity, ...own);
}

function hookMocha(Mocha) {
  const run = Mocha.prototype.run;
  Mocha.prototype.run = function (done) {
    if (!isWanted()) return run.apply(this, arguments);
    const report = new Report();
    this.options.bail = false;
    const finish = (failures) => {
      report.save();
      const counted = report.tests.filter((test) => test.status === "failed" || test.status === "blocked").length;
      if (done) done(failures <= counted && !runner._abort ? 0 : failures);
    };
    const prepare = (suite) => {
      suite.bail(false);
      suite.tests = suite.tests.filter((test) => !test.file || report.wants(test.file));
      suite.suites.forEach(prepare);
    };
    const runner = run.call(this, finish);
    prepare(this.suite);
    const add = (test, status, error) => {
      const title = test.titlePath ? test.titlePath().join(" > ") : test.fullTitle();
      const file = test.file || (test.parent && test.parent.file);
      report.add(file && path.resolve(file), title, status, error && (error.stack || error.message));
    };
    runner.on("pass", (test) => add(test, "passed"));
    runner.on("pending", (test) => add(test, "skipped"));
    runner.on("fail", (test, error) => add(test, test.type === "hook" ? "blocked" : "failed", error));
    return runner;
  };
}

function hookTap() {
  const report = new Report();
  let printed = "";
  overhear([process.stdout], (text) => (printed += text));
  // An error that nothing catches must still fail the process.
  let crashed = false;
  process.on("uncaughtExceptionMonitor", () => (crashed = true));
  atExit(() => {
    if (!/^TAP version/m.test(printed)) return false;
    fs.writeFileSync(`${report.stem}.tap`, printed);
    const cutShort = crashed || !/^1\.\.\d+$/m.test(printed) || /without ending|^Bail out!/m.test(printed);
    return /^not ok /m.test(printed) && !cutShort;
  });
}

function watchImports() {
  const { _compile } = Module.prototype;
  Module.prototype._compile = function (source, file) {
    if (isWanted() && /\/tape\/index\.js$/.test(file)) hookTap();
    const result = _compile.apply(this, arguments);
    if (/\/mocha\/lib\/mocha\.c?js$/.test(file)) hookMocha(this.exports);
    return result;
  };
}

/** react-scripts and its like call Jest with arguments of their own making. */
function hookCallsOfJest() {
  const { _load } = Module;
  Module._load = function (request) {
    const loaded = _load.apply(this, arguments);
    if (request !== "jest" || !loaded.run) return loaded;
    const run = (words = process.argv.slice(2), ...more) =>
      loaded.run(isWanted() ? jestArguments(words) : words, ...more);
    return { ...loaded, run };
  };
}

/** The shim takes itself off PATH, and what starts from here needs it again. c8 and tsx start Node.js by its path. */
function hookChildren() {
  const shims = path.join(__dirname, "shims");
  const withShims = (list) => [shims, ...list.split(":").filter((folder) => folder !== shims)].join(":");
  process.env.PATH = withShims(process.env.PATH || "");
  const { spawn } = ChildProcess.prototype;
  ChildProcess.prototype.spawn = function (options) {
    const pairs = options.envPairs || [];
    if (pairs.some((pair) => pair.startsWith("CALLBOARD_REPORTS="))) {
      options.envPairs = pairs.map((pair) => (pair.startsWith("PATH=") ? `PATH=${withShims(pair.slice(5))}` : pair));
      if (options.file === process.execPath && hasTestFlag(options.args.slice(1))) options.args.splice(1, 0, NODE_TEST);
    }
    return spawn.call(this, options);
  };
}

function start() {
  hookChildren();
  const given = process.argv[1] || "";
  const script = fs.existsSync(given) ? fs.realpathSync(given) : given; // Yarn may keep it in an archive
  if (/\/jest(-cli)?\/bin\/jest\.js$/.test(script)) {
    process.argv.splice(2, Infinity, ...jestArguments(process.argv.slice(2)));
  } else if (/\/vitest\/vitest\.mjs$/.test(script)) {
    hookVitest();
  } else {
    watchImports();
    if (/-scripts\/|\/craco\//.test(script)) hookCallsOfJest();
  }
}

if (isWanted()) start();
