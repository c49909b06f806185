// Calls to the proxy with the viewer's key, which is kept for this tab only.

const STORED = "contextfold";

export const credentials = () => JSON.parse(sessionStorage.getItem(STORED));
export const signIn = (key, user = "") => sessionStorage.setItem(STORED, JSON.stringify({ key, user }));
export const signOut = () => sessionStorage.removeItem(STORED);

// A header holds bytes, and clients send a name as UTF-8.
const asBytes = (text) => String.fromCharCode(...new TextEncoder().encode(text));

export const queryString = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value));

export async function call(path, { query = {}, method = "GET", body } = {}) {
  const { key, user } = credentials() ?? {};
  const headers = { "Content-Type": "application/json" };
  if (key) headers.Authorization = `Bearer ${asBytes(key)}`;
  if (user) headers["X-Context-User"] = asBytes(user);
  const options = { method, headers, body: JSON.stringify(body), cache: "no-store" };
  const response = await fetch(`v1/${path}?${queryString(query)}`, options).catch(() => {
    throw new Error("contextfold is not answering. Check that it is running, then refresh.");
  });
  const answer = await response.json().catch(() => null);
  if (response.ok && answer) return answer;
  const error = new Error(answer?.error?.message ?? `The answer (status ${response.status}) was not contextfold's.`);
  throw Object.assign(error, { status: response.status });
}
