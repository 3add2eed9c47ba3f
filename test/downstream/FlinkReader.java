import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.math.BigDecimal;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

import org.apache.flink.configuration.Configuration;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.types.Row;
import org.apache.flink.util.CloseableIterator;
import org.apache.flink.util.ExceptionUtils;

/**
 * For each line {"statements": [...], "table": name}, runs the statements in a new session and
 * prints {"changes": [[kind, row], ...]} for all that the table has so far, or {"error": text}.
 */
public class FlinkReader {
    private static final ObjectMapper JSON = new ObjectMapper();

    public static void main(String[] arguments) throws Exception {
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        var output = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        System.setOut(System.err);
        for (String line; (line = input.readLine()) != null; ) {
            Object answer;
            try {
                answer = Map.of("changes", read(JSON.readTree(line)));
            } catch (Exception failure) {
                answer = Map.of("error", ExceptionUtils.stringifyException(failure));
            }
            output.println(JSON.writeValueAsString(answer));
        }
        System.exit(0);
    }

    private static TableEnvironment newSession() {
        return TableEnvironment.create(Configuration.fromMap(Map.of(
            "parallelism.default", "1",
            "table.local-time-zone", "UTC",
            "rest.address", "127.0.0.1",
            "rest.bind-address", "127.0.0.1",
            "jobmanager.bind-host", "127.0.0.1",
            "taskmanager.bind-host", "127.0.0.1",
            "taskmanager.host", "127.0.0.1")));
    }

    private static List<Object> read(JsonNode request) throws Exception {
        TableEnvironment session = newSession();
        for (JsonNode statement : request.get("statements")) {
            session.executeSql(statement.asText());
        }

        // So that the query ends. A hint would not reach a table through a view.
        List<String> views = Arrays.asList(session.listViews());
        for (String table : session.listTables()) {
            if (!views.contains(table)) {
                session.executeSql(
                    "ALTER TABLE " + quote(table) + " SET ('scan.bounded.mode' = 'latest-offset')");
            }
        }

        List<Object> changes = new ArrayList<>();
        String query = "SELECT * FROM " + quote(request.get("table").asText());
        try (CloseableIterator<Row> rows = session.executeSql(query).collect()) {
            rows.forEachRemaining(
                row -> changes.add(List.of(row.getKind().shortString(), plain(row))));
        }
        return changes;
    }

    private static String quote(String name) {
        return "`" + name.replace("`", "``") + "`";
    }

    /** Scalars become their text, and bytes base64. */
    private static Object plain(Object value) {
        if (value instanceof Row row) {
            Map<String, Object> fields = new LinkedHashMap<>();
            row.getFieldNames(true).forEach(name -> fields.put(name, plain(row.getField(name))));
            return fields;
        }
        if (value instanceof Object[] array) {
            return Arrays.stream(array).map(FlinkReader::plain).toList();
        }
        if (value instanceof BigDecimal decimal) {
            return decimal.toPlainString();
        }
        return value == null || value instanceof byte[] ? value : value.toString();
    }
}
