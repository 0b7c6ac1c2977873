// What the hooks in Node.js share.
"use strict";
const fs = require("fs");
const path = require("path");

const FAILING = ["failed", "blocked"];

/** The results of one run of one runner. From its making on, no process that starts from here is hooked. */
class Report {
  constructor() {
    const folder = process.env.CALLBOARD_REPORTS;
    delete process.env.CALLBOARD_REPORTS;
    const others = (process.env.NODE_OPTIONS || "").replace(/--require "[^"]*preload\.cjs" ?/, "");
    if (others) process.env.NODE_OPTIONS = others;
    else delete process.env.NODE_OPTIONS;
    const selection = path.join(folder, "only.json");
    this.only = fs.existsSync(selection) ? JSON.parse(fs.readFileSync(selection, "utf8")) : null;
    this.stem = path.join(folder, `${Date.now() * 1000}-${process.pid}`);
    this.tests = [];
  }

  add(file, title, status, output) {
    this.tests.push({ file: file || "", title, status, output: String(output || "").slice(0, 20000) });
  }

  hasFailures() {
    return this.tests.some((test) => FAILING.includes(test.status));
  }

  /** Whether a file holds a test that is to be run. */
  wants(file) {
    return !this.only || this.only.some((test) => !test.file || test.file === path.resolve(file));
  }

  save() {
    fs.writeFileSync(`${this.stem}.report`, JSON.stringify({ tests: this.tests }));
  }
}

/** Calls `isExplained` after every other listener for the exit. If it returns true, the exit code is 0. */
function atExit(isExplained) {
  const { emit, reallyExit } = process;
  let explained;
  const decide = () => (explained = explained === undefined ? isExplained() : explained);
  process.emit = function (event) {
    const heard = emit.apply(this, arguments);
    if (event === "exit" && decide()) process.exitCode = 0;
    return heard;
  };
  process.reallyExit = (code) => reallyExit.call(process, decide() ? 0 : code);
}

/** Calls `hear` with all that this process prints. */
function overhear(streams, hear) {
  for (const stream of streams) {
    const write = stream.write;
    stream.write = function (chunk) {
      hear(String(chunk));
      return write.apply(this, arguments);
    };
  }
}

/** Whether `--test` is among the options of Node.js itself, and not an argument of a script. */
function hasTestFlag(words) {
  const takesValue = /^(-r|-C|--(require|import|loader|experimental-loader|conditions|env-file|test-[\w-]+))$/;
  const script = words.findIndex((word, at) => !word.startsWith("-") && !takesValue.test(words[at - 1]));
  return (script < 0 ? words : words.slice(0, script)).includes("--test");
}

module.exports = { Report, atExit, hasTestFlag, overhear, isWanted: () => Boolean(process.env.CALLBOARD_REPORTS) };
