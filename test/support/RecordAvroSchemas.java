import com.fasterxml.jackson.databind.ObjectMapper;
import io.confluent.connect.avro.AvroData;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import org.apache.kafka.connect.json.JsonConverter;

/**
 * Turns lines of a label, a space and a Connect schema in JSON into the same with the schema that
 * Confluent's AvroConverter would register. t/data/avro_converter.txt is its output.
 */
public class RecordAvroSchemas {
    public static void main(String[] arguments) throws IOException {
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        var output = new PrintStream(System.out, true, StandardCharsets.UTF_8);

        try (var json = new JsonConverter()) {
            json.configure(Map.of(), false);
            for (String line; (line = input.readLine()) != null; ) {
                String[] parts = line.split(" ", 2);
                var schema = json.asConnectSchema(new ObjectMapper().readTree(parts[1]));

                output.println(parts[0] + " " + new AvroData(1).fromConnectSchema(schema));
            }
        }
    }
}
