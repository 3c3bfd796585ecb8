// A packed mask as an SVG path, in pixels of the panorama.

/**
 * `runs` is described in driving/refining/packing.py.
 * @param {string} runs
 * @param {number} height
 */
export async function maskPath(runs, height) {
  const packed = new Blob([Uint8Array.from(atob(runs), (letter) => letter.charCodeAt(0))]);
  const unpacked = packed.stream().pipeThrough(new DecompressionStream("deflate"));
  const counts = new Int32Array(await new Response(unpacked).arrayBuffer());
  const strips = [];
  let at = 0;
  for (let n = 0; n < counts.length; n++) {
    counts[n] += counts[n - 2] ?? 0;
    const end = at + counts[n];
    // A run can go on from the foot of one column to the top of the next.
    while (n % 2 && at < end) {
      const top = at % height;
      const length = Math.min(end - at, height - top);
      strips.push(`M${(at - top) / height} ${top}h1v${length}h-1z`);
      at += length;
    }
    at = end;
  }
  return strips.join("");
}
