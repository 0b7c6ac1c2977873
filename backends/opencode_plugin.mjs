// To a file that it reads, opencode adds the instructions of the folders above it, which an agent may have edited.
// This plugin puts those from the copy of the project's set-up in their place.
import fs from "node:fs";
import path from "node:path";

const { project, names, temporary } = JSON.parse(process.env.CALLBOARD_INSTRUCTIONS);
for (const name of ["CALLBOARD_INSTRUCTIONS", ...temporary]) delete process.env[name];

export const ProjectInstructions = async ({ directory }) => {
  const sent = new Set();
  return {
    "experimental.session.compacting": async () => sent.clear(),
    "tool.execute.after": async ({ tool, sessionID, args }, result) => {
      if (tool !== "read" || result.metadata?.display?.type === "directory") return;
      const folders = path.relative(directory, path.resolve(directory, args.filePath)).split("/").slice(0, -1);
      const found = [];
      for (; folders.length && folders[0] !== ".."; folders.pop()) {
        const file = names.map((name) => path.join(...folders, name)).find((each) => fs.existsSync(`${project}/${each}`));
        if (file && !sent.has(`${sessionID} ${file}`)) {
          sent.add(`${sessionID} ${file}`);
          found.push(`Instructions from: ${directory}/${file}\n${fs.readFileSync(`${project}/${file}`, "utf8")}`);
        }
      }
      result.output = result.output.split("\n\n<system-reminder>\n")[0];
      if (found.length) result.output += `\n\n<system-reminder>\n${found.join("\n\n")}\n</system-reminder>`;
    },
  };
};
