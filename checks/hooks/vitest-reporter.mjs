// A reporter for Vitest, which hands its results to preload.cjs in the same process.
export default class {
  /** Up to Vitest 3. */
  onFinished(files, errors) {
    globalThis.callboardHearsVitest(files, errors);
  }

  onTestRunEnd(modules, errors) {
    globalThis.callboardHearsVitest(modules.map((module) => module.task), errors);
  }
}
