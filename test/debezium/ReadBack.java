import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Base64;
import java.util.Map;
import org.apache.kafka.connect.data.ConnectSchema;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.json.JsonConverter;

/**
 * Reads keys and values as a sink connector would, and writes them again. Each line of input is one
 * in base64, and gets a line of output: "ok" and the rewritten bytes in base64, or "error" and why.
 */
public class ReadBack {
    public static void main(String[] arguments) throws Exception {
        JsonConverter converter = new JsonConverter();
        converter.configure(Map.of("schemas.enable", true, "replace.null.with.default", false), false);

        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            try {
                SchemaAndValue read = converter.toConnectData("topic", Base64.getDecoder().decode(line));
                ConnectSchema.validateValue(read.schema(), read.value());
                byte[] written = converter.fromConnectData("topic", read.schema(), read.value());
                System.out.println("ok " + Base64.getEncoder().encodeToString(written));
            } catch (RuntimeException error) {
                System.out.println("error " + error.toString().replaceAll("\\R", " "));
            }
        }
    }
}
