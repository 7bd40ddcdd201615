// Does a piece of known work for each line of input, and answers with a line.
using System;
using System.Diagnostics.Tracing;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;
using System.Threading.Tasks;

[EventSource(Name = "Test-Orders")]
sealed class Orders : EventSource
{
    public static readonly Orders Log = new Orders();

    [Event(1)]
    public void Placed(string item) => WriteEvent(1, item);
}

static class Managed
{
    const MethodImplOptions Whole =
        MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization;

    static ulong sink = 1;
    static byte[] garbage;

    // Each call spans many samples, so that the split holds even in step with the timer.
    [MethodImpl(Whole)]
    static ulong Heavy(ulong x)
    {
        for (int i = 0; i < 30_000_000; i++) x = x * 6364136223846793005 + (x >> 7) + 1;
        return x;
    }

    [MethodImpl(Whole)]
    static ulong Light(ulong x)
    {
        for (int i = 0; i < 10_000_000; i++) x = x * 6364136223846793005 + (x >> 7) + 1;
        return x;
    }

    [DllImport("libc")]
    static extern int clock_gettime(int clock, long[] time);

    // The process's time would include that of the compiler's and EventPipe's threads.
    static double ThreadSeconds()
    {
        const int threadClock = 3;
        var time = new long[2];
        clock_gettime(threadClock, time);
        return time[0] + time[1] / 1e9;
    }

    static void Repeat(double seconds, Action work)
    {
        for (double end = ThreadSeconds() + seconds; ThreadSeconds() < end;) work();
    }

    // Runs the framework's precompiled code, which the runtime's perf map lacks.
    static void UseLibrary()
    {
        for (int i = 0; i < 2000; i++)
            sink += (ulong)decimal.Parse((i * 1.5m).ToString()).ToString("N3").Length;
    }

    // The runtime cannot write this name to its perf map.
    [MethodImpl(Whole)]
    static ulong Größe計算(ulong x)
    {
        for (int i = 0; i < 10_000_000; i++) x = x * 6364136223846793005 + (x >> 7) + 1;
        return x;
    }

    static void Contend()
    {
        var gate = new object();
        var waiter = new Thread(() => { lock (gate) sink++; });
        lock (gate)
        {
            long before = Monitor.LockContentionCount;
            waiter.Start();
            while (Monitor.LockContentionCount == before) Thread.Sleep(5);
        }
        waiter.Join();
    }

    static void MakeEvents()
    {
        for (int i = 0; i < 7; i++)
        {
            for (int k = 0; k < 300; k++) garbage = new byte[4000];
            GC.Collect(i % 3);
        }
        for (int i = 0; i < 3; i++)
        {
            try { throw new InvalidOperationException("naïve \U0001F600"); }
            catch (InvalidOperationException) { sink++; }
        }
        Contend();
        Task.Run(() => sink++).Wait();
        Orders.Log.Placed("a teapot");
    }

    static void Main()
    {
        Console.WriteLine("ready");
        for (string line; (line = Console.ReadLine()) != null;)
        {
            if (line == "split") Repeat(1.2, () => sink = Light(Heavy(sink)));
            if (line == "foreign") Repeat(0.2, () => sink = Größe計算(sink));
            if (line == "library") Repeat(0.3, UseLibrary);
            if (line == "events") MakeEvents();
            Console.WriteLine(GC.CollectionCount(0));
        }
    }
}
