public class Hot {
    static long sum;

    static long inner(int count) {
        long value = 1;
        for (int i = 0; i < count; i++) value = value * 6364136223846793005L + i;
        return value;
    }

    public static void main(String[] arguments) {
        for (int i = 0; i < 300; i++) sum += inner(2000000);
    }
}
