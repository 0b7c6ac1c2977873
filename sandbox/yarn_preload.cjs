// Yarn reads the settings of every folder above the project, the home included, and gives up on one that is hidden.
// No variable names another file, so its reads are led to the copies that hold no login.
"use strict";
if (/yarn|corepack/.test(require("path").basename(process.argv[1] || ""))) {
  const fs = require("fs");
  const copies = new Map(Object.entries(JSON.parse(process.env.CALLBOARD_REGISTRY_COPIES || "{}")));
  for (const name of ["readFile", "readFileSync"]) {
    const original = fs[name];
    fs[name] = (path, ...rest) => original(copies.get(path) || path, ...rest);
  }
}
