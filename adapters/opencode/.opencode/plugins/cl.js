// ContextGuard for OpenCode, from `cl init --runtime opencode`. It decides nothing: it passes each
// event to `cl hook` and does what the reply says. OpenCode skips a plugin that exports anything
// but functions.
import { spawn } from "node:child_process"
import { randomUUID } from "node:crypto"

const COMMAND = ["cl", "hook", "EVENT", "--runtime", "opencode"]
const GATE_SECONDS = 60
const OTHER_SECONDS = 600 // checks and validation run there

// Rejects unless the hook exits 0 with a JSON object.
const runHook = (name, payload, seconds) =>
  new Promise((resolve, reject) => {
    const [program, ...args] = COMMAND.map((word) => (word === "EVENT" ? name : word))
    const hook = spawn(program, args, { cwd: payload.directory, env: process.env })
    const printed = { stdout: "", stderr: "" }
    const timer = setTimeout(() => {
      hook.kill("SIGKILL")
      reject(new Error(`no answer in ${seconds} seconds`))
    }, seconds * 1000)
    for (const stream in printed) {
      hook[stream].setEncoding("utf8").on("data", (text) => (printed[stream] += text))
    }
    hook.on("error", (error) => (clearTimeout(timer), reject(error)))
    hook.on("close", (code) => {
      clearTimeout(timer)
      if (code === 0 && printed.stdout.startsWith("{")) resolve(printed.stdout)
      else reject(new Error(printed.stderr.trim().split("\n").pop() || `exit ${code}, no answer`))
    })
    hook.stdin.on("error", () => {}).end(JSON.stringify(payload))
  }).then(JSON.parse)

export const ContextGuard = async ({ client, directory }) => {
  // A project's copy, the user's and `cl run`'s may all be loaded. One is enough.
  const guarded = (globalThis[Symbol.for("cl.guarded")] ??= new WeakSet())
  if (guarded.has(client)) return {}
  guarded.add(client)

  const sessions = new Map()
  const running = new Map() // the calls that were let through, each with an id that is unique
  let reported = Promise.resolve() // OpenCode does not wait for `event`, so the next hook does
  let prolonged = Promise.resolve()

  const sessionOf = async (id) => {
    if (!sessions.has(id)) {
      const { parentID } = (await client.session.get({ path: { id } })).data
      const rootID = parentID ? (await sessionOf(parentID)).rootID : id
      if (!sessions.has(id)) sessions.set(id, { id, rootID, isChild: Boolean(parentID) })
    }
    return sessions.get(id)
  }

  const send = async (name, sessionID, input, output) => {
    const seconds = name === "pre_tool_use" ? GATE_SECONDS : OTHER_SECONDS
    const reply = await sessionOf(sessionID)
      .then(({ rootID, agent }) => {
        const payload = { directory, rootID, agent, input: { ...input, sessionID }, output }
        return runHook(name, payload, seconds)
      })
      .catch((error) => {
        const toUser = `ContextGuard: The ${name} hook failed (${error.message}). Run \`cl doctor\`.`
        const block = `${toUser} This call could not be judged, so it is blocked. [guard-fault]`
        return name === "pre_tool_use" ? { block, toUser } : { toUser }
      })
    const message = reply.toUser
    if (message && process.argv.includes("run")) console.error(message)
    else if (message) client.tui.showToast({ body: { message, variant: "warning" } }).catch(() => {})
    return reply
  }

  const start = async (session, source) => {
    const name = session.isChild ? "subagent_start" : "session_start"
    session.brief = (await send(name, session.id, { source })).context ?? ""
  }

  const stop = async (session) => {
    const { id, agent, model, text, isChild } = session
    const input = { text, prolonged: session.prolonged }
    const { block } = await send(isChild ? "subagent_stop" : "stop", id, input)
    if (!block) return
    session.prolonged = true
    session.reason = block
    const body = { agent, model, parts: [{ type: "text", text: block }] }
    prolonged = client.session.prompt({ path: { id }, body }).catch(() => {})
  }

  const report = async (session, type, { part, info, error }) => {
    if (type === "message.updated" && info.role === "assistant") {
      session.response = { model: info.modelID, summary: info.summary }
    } else if (part?.type === "step-finish") {
      const { id, tokens } = part
      await send("post_tool_batch", session.id, { ...session.response, id, tokens })
    } else if (part?.state?.status === "error" && running.has(session.id + part.callID)) {
      const callID = finish(session.id + part.callID)
      await send("post_tool_use_failure", session.id, { ...part, callID })
    } else if (type === "session.error") {
      session.isWorking = session.isChild // the main agent's turn ends here, with no stop
      const { message, statusCode } = error?.data ?? {}
      await send("post_tool_batch", session.id, { error: error?.name, message, statusCode })
    } else if (type === "session.compacted" && !session.isChild) {
      await start(session, "compact")
    } else if (type === "session.idle" && session.isWorking) {
      session.isWorking = false
      await stop(session)
    }
  }

  const finish = (key) => {
    const id = running.get(key)
    running.delete(key)
    return id
  }

  return {
    "chat.message": async ({ sessionID }, { message, parts }) => {
      await reported
      const session = await sessionOf(sessionID)
      Object.assign(session, { agent: message.agent, model: message.model, isWorking: true })
      if (session.reason && parts[0]?.text === session.reason) return
      session.prolonged = false
      if (session.isChild || session.brief === undefined) await start(session, "startup")
      if (session.isChild) return
      const texts = parts.filter((part) => part.type === "text")
      const { context } = await send("user_prompt_submit", sessionID, {}, { parts: texts })
      const ids = { id: `${parts.at(-1)?.id ?? "prt_"}cl`, sessionID, messageID: message.id }
      if (context) parts.push({ ...ids, type: "text", text: context, synthetic: true })
    },
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      await reported
      const brief = sessions.get(sessionID)?.brief
      if (brief) system.push(brief)
    },
    "tool.execute.before": async (input, output) => {
      await reported
      const call = { ...input, callID: randomUUID() }
      const { block, endsTurn } = await send("pre_tool_use", input.sessionID, call, output)
      if (endsTurn) await client.session.abort({ path: { id: input.sessionID } })
      if (block) throw new Error(block)
      running.set(input.sessionID + input.callID, call.callID)
    },
    "tool.execute.after": async (input, output) => {
      const callID = finish(input.sessionID + input.callID)
      const { context } = await send("post_tool_use", input.sessionID, { ...input, callID }, output)
      if (context && output.content) output.content.push({ type: "text", text: context })
      else if (context) output.output += `\n\n${context}`
    },
    "shell.env": async ({ sessionID }, { env }) => {
      if (sessionID) env.OPENCODE_SESSION_ID = (await sessionOf(sessionID)).rootID
    },
    "experimental.text.complete": async ({ sessionID }, { text }) => {
      ;(await sessionOf(sessionID)).text = text
    },
    "experimental.session.compacting": async ({ sessionID }) => {
      await reported
      await send("pre_compact", sessionID, { source: "auto" })
    },
    event: async ({ event: { type, properties } }) => {
      const session = sessions.get(properties?.sessionID)
      if (!session) return // such as a fork, while its past is copied
      reported = reported.then(() => report(session, type, properties)).catch(console.error)
    },
    // `opencode run` exits as soon as a turn ends, but waits for this.
    dispose: async () => {
      for (let seen; seen !== reported; ) {
        await (seen = reported)
        await prolonged
      }
      for (const { id, isChild } of sessions.values()) {
        if (!isChild) await send("session_end", id, { source: "exit" })
      }
    },
  }
}
