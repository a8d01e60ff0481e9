// Reads Prometheus's text format, and works out rates and quantiles between two readings.

/** Maps each metric's name to its series, as {labels, value}. */
export function parse(text) {
  const metrics = new Map();
  for (const [, name, labelText, value] of text.matchAll(/^(\w+)(?:\{(.*)\})? (\S+)$/gm)) {
    const pairs = [...(labelText ?? "").matchAll(/(\w+)="((?:[^"\\]|\\.)*)"/g)];
    const labels = Object.fromEntries(pairs.map(([, label, content]) => [label, content]));
    if (!metrics.has(name)) metrics.set(name, []);
    metrics.get(name).push({ labels, value: Number(value) });
  }
  return metrics;
}

const seriesOf = (metrics, name, fits) =>
  (metrics.get(name) ?? []).filter((each) => fits(each.labels));

const everything = () => true;

/** What happened between two readings, each {at, metrics}. `fits` picks series by their labels. */
export class Interval {
  constructor(first, last) {
    this.first = first;
    this.last = last;
  }

  value(name, fits = everything, reading = this.last) {
    return seriesOf(reading.metrics, name, fits).reduce((sum, each) => sum + each.value, 0);
  }

  increase(name, fits) {
    return this.value(name, fits) - this.value(name, fits, this.first);
  }

  /** Per second. Null with only one reading, or if a restart has reset the counter. */
  rate(name, fits) {
    const increase = this.increase(name, fits);
    const seconds = (this.last.at - this.first.at) / 1000;
    return seconds > 0 && increase >= 0 ? increase / seconds : null;
  }

  /** Of a histogram. Null if it observed nothing, as is the next. */
  mean(name, fits) {
    const count = this.increase(`${name}_count`, fits);
    return count > 0 ? this.increase(`${name}_sum`, fits) / count : null;
  }

  /** Interpolates within a bucket. Past the last edge, it gives that edge. */
  quantile(share, name, fits = everything) {
    const rank = share * this.increase(`${name}_count`, fits);
    if (rank <= 0) return null;
    const edges = new Set(
      seriesOf(this.last.metrics, `${name}_bucket`, fits).map((each) => each.labels.le),
    );
    edges.delete("+Inf");
    let below = { edge: 0, count: 0 };
    for (const edge of edges) {
      const count = this.increase(`${name}_bucket`, (labels) => labels.le === edge && fits(labels));
      if (count >= rank) {
        return below.edge + ((edge - below.edge) * (rank - below.count)) / (count - below.count);
      }
      below = { edge: Number(edge), count };
    }
    return below.edge;
  }
}
