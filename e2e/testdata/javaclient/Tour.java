import static org.kairosdb.client.builder.AggregatorFactory.*;
import static org.kairosdb.client.builder.TimeUnit.*;

import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.*;
import java.util.function.Consumer;
import org.kairosdb.client.HttpClient;
import org.kairosdb.client.TelnetClient;
import org.kairosdb.client.builder.*;
import org.kairosdb.client.builder.grouper.*;
import org.kairosdb.client.response.*;
import org.kairosdb.client.response.grouping.*;

/** Uses each part of KairosDB's client, and prints what the client made of the answers. */
public class Tour {
  static final long START = 1_740_895_200_000L; // 2025-03-02 06:00 UTC
  static final long MINUTE = 60_000;
  static final PrintStream out = new PrintStream(System.out, true, StandardCharsets.UTF_8);
  static HttpClient client;

  /** The arguments are the server's URL, and its telnet host and port. */
  public static void main(String[] args) throws Exception {
    client = new HttpClient(args[0]);
    out.println("version: " + client.getVersion().startsWith("KairosDB 1.3.0"));
    out.println("health: " + client.getStatusCheck() + " " + client.getStatus());
    write();
    writeByTelnet(args[1], Integer.parseInt(args[2]));
    group();
    aggregate();
    list();
    delete();
    rollUp();
    client.close();
  }

  static void write() {
    MetricBuilder plain = MetricBuilder.getInstance();
    plain.addMetric("oven").addTag("hall", "a").addTag("node", "ns=2;s=Ofen 1:Temp")
        .addDataPoint(START, 10).addDataPoint(START + MINUTE, 20).addDataPoint(START + 2 * MINUTE, 60);
    plain.addMetric("plant/l1/state", "string").addTag("site", "一号线").addTtl(3600)
        .addDataPoint(START, "10.1.2.3");
    client.pushMetrics(plain);

    MetricBuilder gzipped = MetricBuilder.getInstance();
    gzipped.setCompression(true);
    gzipped.addMetric("oven").addTag("hall", "b").addDataPoint(START, 1.5).addDataPoint(START + MINUTE, 2.5);
    client.pushMetrics(gzipped);
    show("all", "oven", m -> {});
    show("text", "plant/l1/state", m -> {});
    show("no data", "absent", m -> {});
  }

  @SuppressWarnings("deprecation")
  static void writeByTelnet(String host, int port) throws Exception {
    MetricBuilder small = MetricBuilder.getInstance();
    small.addMetric("leak").addTag("hall", "a").addDataPoint(START, 0.00001);
    MetricBuilder whole = MetricBuilder.getInstance();
    whole.addMetric("leak").addTag("hall", "a").addDataPoint(START + MINUTE, 7);
    TelnetClient telnet = new TelnetClient(host, port);
    telnet.putMetrics(small);
    telnet.pushMetrics(whole);
    telnet.shutdown();
    awaitPoints(range(), "leak", 2);
    show("telnet", "leak", m -> {});
  }

  static void group() {
    show("by tag", "oven", m -> m.addGrouper(new TagGrouper("hall")).addAggregator(createSumAggregator(1, HOURS)));
    show("by time", "oven", m -> m.addTag("hall", "a").addGrouper(new TimeGrouper(new RelativeTime(1, MINUTES), 2)));
    show("by value", "oven", m -> m.addTag("hall", "a").addGrouper(new ValueGrouper(50)));
    show("by bin", "oven", m -> m.addTag("hall", "a").addGrouper(new BinGrouper(15.0, 100.0)));
    show("newest", "oven", m -> {
      m.setOrder(QueryMetric.Order.DESCENDING);
      m.setLimit(1);
      m.setExcludeTags(true);
    });
  }

  static void aggregate() {
    for (Aggregator aggregator : List.of(
        createMinAggregator(1, HOURS), createMaxAggregator(1, HOURS).withEndTimeAlignment(),
        createAverageAggregator(2, MINUTES).withStartTimeAlignment(START), createCountAggregator(1, DAYS).withStartTimeAlignment(),
        createFirstAggregator(1, HOURS), createLastAggregator(1, HOURS).withSamplingAlignment(),
        createStandardDeviationAggregator(2, MINUTES), createPercentileAggregator(0.5, 1, HOURS),
        createLeastSquaresAggregator(1, HOURS), createDataGapsMarkingAggregator(1, MINUTES),
        createDiffAggregator(), createRateAggregator(HOURS), createSamplerAggregator(), createDivAggregator(4),
        createScaleAggregator(2), createSimpleMovingAverage(2), createTrimAggregator(Trim.BOTH),
        createFilterAggregator(FilterOperation.GT, 15), createSaveAsAggregator("oven.copy"))) {
      show(aggregator.getName(), "oven", m -> m.addTag("hall", "a").addAggregator(aggregator).setExcludeTags(true));
    }
    show("saved", "oven.copy", m -> {});

    QueryBuilder zoned = range().setTimeZone(TimeZone.getTimeZone("Asia/Shanghai"));
    zoned.addMetric("leak").addAggregator(createCountAggregator(1, DAYS).withStartTimeAlignment());
    show("day in Shanghai", zoned);
    try {
      show("unknown aggregator", "oven", m -> m.addAggregator(createCustomAggregator("apdex", "\"target\":1")));
    } catch (UnexpectedResponseException refusal) {
      out.println("refused: " + refusal.getStatusCode() + " " + refusal.getMessage().contains("apdex"));
    }
  }

  static void list() {
    out.println("names: " + client.getMetricNames());
    QueryTagBuilder tags = QueryTagBuilder.getInstance().setStart(new Date(START));
    tags.addMetric("oven");
    out.println("tags: " + new TreeMap<>(client.queryTags(tags).getQueries().get(0).getResults().get(0).getTags()));
  }

  static void delete() {
    QueryBuilder part = QueryBuilder.getInstance().setStart(new Date(START)).setEnd(new Date(START + MINUTE));
    part.addMetric("oven").addTag("hall", "a");
    client.delete(part);
    show("after delete", "oven", m -> m.setExcludeTags(true));
    client.deleteMetric("plant/l1/state");
    out.println("names: " + client.getMetricNames());
  }

  static void rollUp() throws Exception {
    long now = System.currentTimeMillis();
    MetricBuilder recent = MetricBuilder.getInstance();
    recent.addMetric("flow").addTag("hall", "a").addDataPoint(now, 42);
    client.pushMetrics(recent);

    RollupBuilder builder = RollupBuilder.getInstance("hourly flow", new RelativeTime(1, MINUTES));
    QueryBuilder query = builder.addRollup("flow.hourly").addQuery().setStart(1, HOURS);
    query.addMetric("flow").addGrouper(new TagGrouper("hall")).addAggregator(createSumAggregator(1, HOURS));
    String id = client.createRollupTask(builder).getId();

    RollupTask task = client.getRollupTask(id);
    Rollup rollup = task.getRollups().get(0);
    out.println("task: " + task.getName() + ", every " + task.getExecutionInterval().getValue() + " "
        + task.getExecutionInterval().getUnit() + ", " + rollup.getMetrics().get(0).getName() + " as " + rollup.getSaveAs());
    out.println("tasks: " + client.getRollupTasks().stream().map(t -> t.getId().equals(id)).toList());
    Result saved = awaitPoints(QueryBuilder.getInstance().setStart(3, HOURS), "flow.hourly", 1);
    out.println("rolled up: " + saved.getDataPoints().get(0).doubleValue() + " " + new TreeMap<>(saved.getTags()));
    client.deleteRollupTask(id);
    out.println("tasks: " + client.getRollupTasks());
  }

  /** Polls for points that no reply announces. */
  static Result awaitPoints(QueryBuilder query, String metric, int count) throws InterruptedException {
    query.addMetric(metric);
    for (long deadline = System.nanoTime() + 90_000_000_000L; System.nanoTime() < deadline; Thread.sleep(50)) {
      Result result = client.query(query).getQueries().get(0).getResults().get(0);
      if (result.getDataPoints().size() >= count) {
        return result;
      }
    }
    throw new IllegalStateException(metric + " never got its points");
  }

  static QueryBuilder range() {
    return QueryBuilder.getInstance().setStart(new Date(START)).setEnd(new Date(START + 3 * MINUTE));
  }

  static void show(String label, String metric, Consumer<QueryMetric> shape) {
    QueryBuilder query = range();
    shape.accept(query.addMetric(metric));
    show(label, query);
  }

  /** Prints each result's groups, its tags, and its points as MINUTE=VALUE. */
  static void show(String label, QueryBuilder query) {
    for (Result result : client.query(query).getQueries().get(0).getResults()) {
      StringJoiner line = new StringJoiner(" ", label + ": ", "");
      for (GroupResult group : Objects.requireNonNullElse(result.getGroupResults(), List.<GroupResult>of())) {
        line.add(describe(group));
      }
      if (result.getTags() != null && !result.getTags().isEmpty()) {
        line.add(new TreeMap<>(result.getTags()).toString());
      }
      for (DataPoint point : result.getDataPoints()) {
        line.add((point.getTimestamp() - START) / MINUTE + "=" + describe(point.getValue()));
      }
      out.println(line.toString().strip());
    }
  }

  static String describe(Object value) {
    if (value instanceof Number n) return String.format(Locale.ROOT, "%.5f", n.doubleValue()).replaceAll("\\.?0+$", "");
    if (value instanceof TagGroupResult g) return "tag" + g.getGroup();
    if (value instanceof TimeGroupResult g) return "time#" + g.getGroup().getGroupNumber();
    if (value instanceof ValueGroupResult g) return "value#" + g.getGroup().getGroupNumber();
    if (value instanceof BinGroupResult g) return "bin#" + g.getBinNumber();
    if (value instanceof DefaultGroupResult g) return g.getType();
    return String.valueOf(value);
  }
}
