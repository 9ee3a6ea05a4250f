export class Refused extends Error {}

// Resolves to the answer's JSON, or null if it has none.
export async function request(method, path, body, timeoutMs) {
  const json = body && { headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  let response, answer;
  try {
    response = await fetch(`/api/${path}`, { method, signal: timeoutMs && AbortSignal.timeout(timeoutMs), ...json });
    answer = response.status === 204 ? null : await response.json();
  } catch {
    throw new Error(response ? `The station gave a broken answer (${response.status}).` : "The station does not answer.");
  }
  if (response.ok) return answer;
  const { detail } = answer;
  throw new Refused(Array.isArray(detail) ? `${detail[0].loc[1]}: ${detail[0].msg}` : detail);
}

export const get = (path, query) => request("GET", query ? `${path}?${new URLSearchParams(query)}` : path);
export const post = (path, body) => request("POST", path, body);
export const frameUrl = (session, file, query) => `/api/captures/${session}/frames/${file}?${new URLSearchParams(query)}`;
