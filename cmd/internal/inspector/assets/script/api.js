// The inspector gives up on a silent session sooner than this, so this finds an inspector that is frozen itself.
const patienceMs = 10_000;

export async function get(path, query) {
  let response;
  try {
    response = await fetch(`${path}?${new URLSearchParams(query)}`, { signal: AbortSignal.timeout(patienceMs) });
  } catch {
    throw new Error("The inspector does not answer. Start `agentctl inspect` again, and open the address that it prints.");
  }
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

// remedies says, for each error code, what it means and what to do.
export const remedies = await get("remedies");
