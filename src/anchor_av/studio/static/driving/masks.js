// A packed mask as SVG paths, in pixels of the panorama.

/**
 * `runs` is described in driving/refining/packing.py.
 * @param {string} runs
 * @param {number} height
 */
export async function maskPaths(runs, height) {
  const columns = spansByColumn(await unpacked(runs), height);
  const [area, edge] = /** @type {string[][]} */ ([[], []]);
  for (const [x, ends] of columns) {
    for (const [top, bottom] of pairs(ends)) {
      area.push(`M${x} ${top}h1V${bottom}h-1z`);
      edge.push(`M${x} ${top}h1M${x} ${bottom}h1`);
    }
    // Between two columns, the edge runs wherever just one of them is covered.
    const either = [...ends, ...(columns.get(x - 1) ?? [])].sort((a, b) => a - b);
    for (const [top, bottom] of pairs(either)) edge.push(`M${x} ${top}V${bottom}`);
    if (columns.has(x + 1)) continue;
    for (const [top, bottom] of pairs(ends)) edge.push(`M${x + 1} ${top}V${bottom}`);
  }
  return { area: area.join(""), edge: edge.join("") };
}

/** @param {string} runs */
async function unpacked(runs) {
  const packed = new Blob([Uint8Array.from(atob(runs), (letter) => letter.charCodeAt(0))]);
  const stream = packed.stream().pipeThrough(new DecompressionStream("deflate"));
  const counts = new Int32Array(await new Response(stream).arrayBuffer());
  for (let n = 2; n < counts.length; n++) counts[n] += counts[n - 2];
  return counts;
}

/**
 * For each column, the top and the bottom of each covered part in turn.
 * @param {Int32Array} counts
 * @param {number} height
 */
function spansByColumn(counts, height) {
  /** @type {Map<number, number[]>} */
  const columns = new Map();
  let at = 0;
  for (const [n, count] of counts.entries()) {
    const end = at + count;
    // A run can go on from the foot of one column to the top of the next.
    while (n % 2 && at < end) {
      const [x, top] = [Math.floor(at / height), at % height];
      const bottom = Math.min(top + end - at, height);
      columns.set(x, [...(columns.get(x) ?? []), top, bottom]);
      at += bottom - top;
    }
    at = end;
  }
  return columns;
}

/** @param {number[]} ends */
function* pairs(ends) {
  for (let n = 0; n < ends.length; n += 2) yield ends.slice(n, n + 2);
}
