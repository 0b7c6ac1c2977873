// Works out from a run's events who is at work, and what turns were taken.

const slot = (event) => `${event.agent}\n${event.task}`;

export class Turns {
  all = [];
  /** The set-ups and checks, in the shape of turns. */
  chores = [];
  /** Each agent's latest turn, in the order in which they joined; null before its first. */
  latest = new Map();
  #open = new Map();

  /** Returns the turns that `event` ended. */
  take(event) {
    if (event.type === "agent:created" && !this.latest.has(event.agent)) this.latest.set(event.agent, null);
    if (event.type === "run:finished") return [...this.#open.values()].map((turn) => this.#end(turn, event, "idle"));
    if (event.type === "time:spent") {
      const { agent, task, activity: step, start, seconds } = event;
      this.chores.push({
        agent: step === "check" ? "checks" : "set-up",
        task: task || agent,
        step,
        start,
        end: start + seconds,
        status: "chore",
      });
    }
    if (event.type === "time:skipped") for (const turn of this.running) turn.skipped += event.seconds;
    if (event.type !== "agent:status") return [];
    const before = this.of(event);
    // A turn that died with its hub or node has no end of its own.
    const ended = before ? [this.#end(before, event, event.status === "working" ? "idle" : event.status)] : [];
    if (event.status === "working") {
      const { seq, agent, task, step, node, time } = event;
      const turn = { seq, agent, task, step, node, start: time, end: null, skipped: 0, status: "working" };
      this.all.push(turn);
      this.latest.set(agent, turn);
      this.#open.set(slot(event), turn);
    }
    return ended;
  }

  /** The running turn that `event` comes from. */
  of(event) {
    return this.#open.get(slot(event));
  }

  get running() {
    return [...this.#open.values()];
  }

  #end(turn, event, status) {
    this.#open.delete(slot(turn));
    return Object.assign(turn, { end: Math.max(turn.start, event.time - turn.skipped), status });
  }
}
