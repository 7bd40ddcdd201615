/* Chooses the command, runs it, and turns its outcome into messages and an exit status. */
#ifndef CLI_DISPATCH_H
#define CLI_DISPATCH_H

int dispatch(int argc, char **argv);

#endif
