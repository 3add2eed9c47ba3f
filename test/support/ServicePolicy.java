import java.util.Map;
import java.util.Set;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** A broker's policy for new topics. As a managed service may, it allows few settings. */
public class ServicePolicy implements CreateTopicPolicy {
    private static final Set<String> ALLOWED = Set.of("cleanup.policy", "retention.ms");

    @Override
    public void validate(RequestMetadata request) {
        // The broker's own topics, such as the transaction log, come through here too.
        if (request.topic().startsWith("__")) {
            return;
        }
        for (String name : request.configs().keySet()) {
            if (!ALLOWED.contains(name)) {
                throw new PolicyViolationException(name + " is not editable");
            }
        }
    }

    @Override
    public void configure(Map<String, ?> settings) {}

    @Override
    public void close() {}
}
