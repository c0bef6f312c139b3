// Gives what an origin has stored, as pairs of a name and a text.
async () => {
  const done = (request) =>
    new Promise((resolve, reject) => {
      request.onsuccess = () => resolve(request.result);
      request.onerror = () => reject(request.error);
    });
  const readable = (_, value) =>
    value instanceof Map || value instanceof Set ? [...value]
    : value instanceof ArrayBuffer || ArrayBuffer.isView(value) ? new TextDecoder().decode(value)
    : typeof value === "bigint" ? String(value)
    : value;
  const items = Object.entries(localStorage).map(([key, text]) => [`localStorage/${key}`, text]);
  for (const { name } of await indexedDB.databases()) {
    const database = await done(indexedDB.open(name));
    for (const store of database.objectStoreNames) {
      const rows = await done(database.transaction(store).objectStore(store).getAll());
      items.push([`indexedDB/${name}/${store}`, JSON.stringify(rows, readable)]);
    }
    database.close();
  }
  return items;
}
