// Gemini CLI reads a folder's instructions when a tool first gets there, and an agent may have edited them by then.
// It has no setting for that, so the functions that read them are led to the copy of the project's set-up.
"use strict";
const fs = require("fs").promises;

const { worktree, project, options } = JSON.parse(process.env.CALLBOARD_INSTRUCTIONS);
const READERS = /\b(findUpwardGeminiFiles|readGeminiMdFiles|processImports|processFlat)\b/;

// What Gemini starts must not load this file too.
delete process.env.CALLBOARD_INSTRUCTIONS;
if (options) process.env.NODE_OPTIONS = options;
else delete process.env.NODE_OPTIONS;

for (const name of ["access", "readFile"]) {
  const original = fs[name];
  fs[name] = (path, ...rest) => {
    const inside = typeof path === "string" && path.startsWith(`${worktree}/`);
    return original(inside && READERS.test(new Error().stack) ? project + path.slice(worktree.length) : path, ...rest);
  };
}
require("module").syncBuiltinESMExports();
