/** The JVM turns a null pointer, a division by zero and a full stack into signals of its own. */
public class Faults {
	static int depth(int n) {
		return depth(n + 1) + 1;
	}

	public static void main(String[] arguments) throws Exception {
		long[] sums = new long[2];
		Thread[] threads = new Thread[sums.length];
		for (int t = 0; t < threads.length; t++) {
			int index = t;
			threads[t] = new Thread(() -> {
				for (int i = 0; i < 3000000; i++) {
					try {
						int[] box = i % 5000 == 1 ? null : new int[1 + i % 8];
						sums[index] += box.length / (i % 7001) + (i % 500000 == 2 ? depth(0) : 1);
					} catch (RuntimeException | StackOverflowError e) {
						sums[index] += 1000;
					}
				}
			});
			threads[t].start();
		}
		for (Thread thread : threads)
			thread.join();
		System.out.println(sums[0] + " " + sums[1]);
	}
}
