/** Ordinary rows, of about 100 bytes each as JSON. */
export const rowsOfCount = (count, tag = '') =>
  Array.from({ length: count }, (_, id) => ({
    id,
    name: `Customer ${tag}${id}`,
    city: ['Zürich', 'Oslo', '東京'][id % 3],
    total: id * 1.5,
    paid: id % 2 === 0,
    note: null,
  }));

/** What a server has stored of its runs' data, in bytes. */
export async function storedBytes({ services: { store } }) {
  const sizeOf = async (table, column) => {
    const rows = await store.db.selectFrom(table).select(column).execute();
    return rows.reduce((sum, row) => sum + Buffer.byteLength(row[column]), 0);
  };
  return { journal: await sizeOf('journal', 'entries'), values: await sizeOf('large_values', 'data') };
}
