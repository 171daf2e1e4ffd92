<!-- Names the server for tools/install, which copies it and its dependencies into .tools. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>com.github.casementdb</groupId>
  <artifactId>migration-test</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.kairosdb</groupId>
      <artifactId>kairosdb</artifactId>
      <version>1.3.0-1</version>
    </dependency>
    <!-- The server needs these, and its own pom leaves them out. -->
    <dependency>
      <groupId>com.sun.jersey.contribs</groupId>
      <artifactId>jersey-guice</artifactId>
      <version>1.19.4</version>
    </dependency>
    <dependency>
      <groupId>com.sun.xml.bind</groupId>
      <artifactId>jaxb-impl</artifactId>
      <version>2.3.9</version>
    </dependency>
  </dependencies>
</project>
