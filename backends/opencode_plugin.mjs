// Keeps opencode, which has the user's credentials, from trusting what an agent has put in the worktree.
import fs from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";

const { project, names, temporary, hook, worktree } = JSON.parse(process.env.CALLBOARD_INSTRUCTIONS);
for (const name of ["CALLBOARD_INSTRUCTIONS", ...temporary]) delete process.env[name];

const within = (file, folder) => `${file}/`.startsWith(`${folder}/`);

// Formatters and language servers run the worktree's code. What only installs a tool or renews a login is left alone,
// and so are the scripts beside `hook`, which enter the sandbox themselves.
if (hook) {
  const processes = createRequire(import.meta.url)("node:child_process");
  const { spawn } = processes;
  processes.spawn = (program, ...rest) => {
    const [words, options] = Array.isArray(rest[0]) ? rest : [[], rest[1] ?? rest[0]];
    const shell = options?.shell === true ? "/bin/sh" : options?.shell;
    const line = shell ? [shell, "-c", [program, ...words].join(" ")] : [program, ...words];
    const usesWorktree = [...line, options?.cwd].some((each) => worktree.some((folder) => within(each, folder)));
    if (!usesWorktree || within(line[0], path.dirname(hook))) return spawn(program, ...rest);
    return spawn(hook, line, { ...options, shell: false });
  };
}

const PATHS = { read: "filePath", edit: "filePath", write: "filePath", lsp: "filePath", grep: "path", glob: "path" };
const real = (file) =>
  fs.existsSync(file) ? fs.realpathSync(file) : path.join(real(path.dirname(file)), path.basename(file));

export const ProjectInstructions = async ({ directory }) => {
  const sent = new Set();
  return {
    "experimental.session.compacting": async () => sent.clear(),
    // It asks before it opens a file outside the worktree, but takes a link for a file inside.
    "tool.execute.before": async ({ tool }, { args }) => {
      const key = PATHS[tool];
      if (!key || !args[key]) return;
      const target = real(path.resolve(directory, args[key]));
      if (!within(target, real(directory))) args[key] = target;
    },
    // To a file that it reads, it adds the instructions of the folders above it. The project's own take their place.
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
